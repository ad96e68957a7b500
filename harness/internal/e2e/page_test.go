//go:build integration

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// probe measures the report from a page around it, because the report itself runs no script.
const probe = `<iframe src="report.html" style="width: %dpx; height: 700px; color-scheme: %s" onload="
	const d = this.contentDocument, styleOf = e => this.contentWindow.getComputedStyle(e);
	d.querySelectorAll('details').forEach(details => details.open = true);
	const charts = [...d.querySelectorAll('figure svg')];
	const outside = (inner, outer) => inner.left < outer.left - 1 || inner.right > outer.right + 1;
	const clipped = [...d.querySelectorAll('.scroll')].filter(table => table.scrollWidth > table.clientWidth);
	document.title = JSON.stringify({
		Overflows: d.documentElement.scrollWidth > d.documentElement.clientWidth,
		ClippedTables: clipped.length,
		UnreachableTables: clipped.filter(table => styleOf(table).overflowX != 'auto').length,
		Page: styleOf(d.body).backgroundColor,
		ChartBackgrounds: [...new Set(charts.map(chart => styleOf(chart.querySelector('path')).fill))],
		SmallCharts: charts.filter(chart => chart.getBoundingClientRect().width < 250).length,
		CutTexts: charts.flatMap(chart => [...chart.querySelectorAll('text')]
			.filter(text => outside(text.getBoundingClientRect(), chart.getBoundingClientRect()))
			.map(text => text.textContent)),
		Fetched: this.contentWindow.performance.getEntriesByType('resource').length,
	})"></iframe>`

// A pageView is what the probe found.
type pageView struct {
	Overflows                                              bool
	ClippedTables, UnreachableTables, SmallCharts, Fetched int
	Page                                                   string
	ChartBackgrounds, CutTexts                             []string
}

func viewInChromium(t *testing.T, dir string, width int, scheme string) (view pageView) {
	t.Helper()
	outer := filepath.Join(dir, "probe.html")
	if err := os.WriteFile(outer, fmt.Appendf(nil, probe, width, scheme), 0o666); err != nil {
		t.Fatal(err)
	}
	chromium := exec.Command("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--allow-file-access-from-files", "--user-data-dir="+t.TempDir(), "--dump-dom", "file://"+outer)
	if os.Geteuid() == 0 {
		chromium.Args = append(chromium.Args, "--no-sandbox")
	}
	_, rest, _ := strings.Cut(string(testenv.Must(chromium.Output())(t)), "<title>")
	title, _, _ := strings.Cut(rest, "</title>")
	if err := json.Unmarshal([]byte(html.UnescapeString(title)), &view); err != nil {
		t.Fatalf("the probe gave %q: %v", title, err)
	}
	return view
}

func TestThePageInChromium(t *testing.T) {
	page := cgrouplab(t, "report", filepath.Join(testenv.Root, "results"), "--format=html").
		Want(t, 0, "Memory against its limit", "OOM kill", "CPU time and throttled time",
			"Heap against GOMEMLIMIT", "When each thread ran", "Latency against throttling").Stdout
	saved := regexp.MustCompile(`href="data:image/svg[^,]*,([^"]*)"`).FindAllStringSubmatch(page, -1)
	if len(saved) != strings.Count(page, "<figure>") {
		t.Errorf("%d charts can be saved, of %d", len(saved), strings.Count(page, "<figure>"))
	}
	for _, m := range saved {
		svg := testenv.Must(base64.StdEncoding.DecodeString(html.UnescapeString(m[1])))(t)
		if err := xml.Unmarshal(svg, new(struct{})); err != nil {
			t.Fatalf("%v in\n%s", err, svg)
		}
	}

	const desktop, phone = 1200, 360
	dir := filepath.Dir(testenv.File(t, "report.html", page))
	for _, c := range []struct {
		width         int
		scheme, color string
	}{{desktop, "light", "rgb(255, 255, 255)"}, {phone, "dark", "rgb(20, 24, 29)"}} {
		view := viewInChromium(t, dir, c.width, c.scheme)
		want := pageView{Page: c.color, ChartBackgrounds: []string{c.color}, CutTexts: []string{}}
		if c.width == phone {
			want.ClippedTables = view.ClippedTables // a wide table scrolls by itself there
		}
		if !reflect.DeepEqual(view, want) {
			t.Errorf("at %d px: got %+v, want %+v", c.width, view, want)
		}
	}
}
