//go:build integration

package e2e

import (
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
)

func TestShardsMergeIntoTheWhole(t *testing.T) {
	parts := t.TempDir()
	for i := 1; i <= 3; i++ {
		cgrouplab(t, "run", "limits", "--shard", fmt.Sprint(i, "/3"),
			"--out", filepath.Join(parts, fmt.Sprint(i))).Want(t, 0)
	}
	whole := t.TempDir()
	printed := cgrouplab(t, "run", "limits", "--format=markdown", "--out", whole).Want(t, 0).Stdout
	if merged := cgrouplab(t, "report", parts, "--format=markdown").Want(t, 0).Stdout; merged != printed {
		t.Errorf("the shards give\n%s\nand the whole\n%s", merged, printed)
	}
	cgrouplab(t, "diff", parts, whole).Want(t, 0, "Cases on both sides: 14. No verdict or value has changed.")

	// The command under the table gives the table again.
	again := testenv.Command(t,
		strings.Fields(regexp.MustCompile(`(?m)^cgrouplab (.*)`).FindStringSubmatch(printed)[1])...)
	testenv.Finish(t, again).Want(t, 0, "14 pass")
}

// probe measures the report from a page around it, as the report runs no script.
const probe = `<iframe src="report.html" style="width: 360px; height: 700px; color-scheme: %s" onload="
	const d = this.contentDocument, style = this.contentWindow.getComputedStyle(d.body);
	const charts = [...d.querySelectorAll('figure svg')]
		.filter(s => s.getBoundingClientRect().width > 250 && s.querySelector('path').getBBox().width > 0);
	document.title = ['overflow', d.documentElement.scrollWidth > d.documentElement.clientWidth,
		'paper', style.backgroundColor, 'drawn', charts.length == d.querySelectorAll('figure').length,
		'fetched', this.contentWindow.performance.getEntriesByType('resource').length].join(' ')"></iframe>`

func TestThePageInChromium(t *testing.T) {
	page := cgrouplab(t, "report", filepath.Join(testenv.Root, "results"), "--format=html").
		Want(t, 0, "Memory against its limit", "OOM kill", "Throttled time along the run",
			"Heap against GOMEMLIMIT").Stdout
	saved := regexp.MustCompile(`href="data:image/svg[^,]*,([^"]*)"`).FindAllStringSubmatch(page, -1)
	if len(saved) != strings.Count(page, "<figure>") {
		t.Errorf("%d charts can be saved, of %d", len(saved), strings.Count(page, "<figure>"))
	}
	for _, m := range saved {
		svg := testenv.Must(base64.StdEncoding.DecodeString(strings.ReplaceAll(m[1], "&#43;", "+")))(t)
		if err := xml.Unmarshal(svg, new(struct{})); err != nil {
			t.Fatalf("%v in\n%s", err, svg)
		}
	}

	dir := filepath.Dir(testenv.File(t, "report.html", page))
	for scheme, paper := range map[string]string{"light": "rgb(255, 255, 255)", "dark": "rgb(20, 24, 29)"} {
		outer := filepath.Join(dir, "probe.html")
		if err := os.WriteFile(outer, fmt.Appendf(nil, probe, scheme), 0o666); err != nil {
			t.Fatal(err)
		}
		chromium := exec.Command("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
			"--disable-background-networking",
			"--disable-component-update", "--disable-sync", "--allow-file-access-from-files",
			"--user-data-dir="+t.TempDir(), "--dump-dom", "file://"+outer)
		if os.Geteuid() == 0 {
			chromium.Args = append(chromium.Args, "--no-sandbox")
		}
		want := "overflow false paper " + paper + " drawn true fetched 0"
		got := regexp.MustCompile("<title>(.*)</title>").FindString(string(testenv.Must(chromium.Output())(t)))
		if !strings.Contains(got, want) {
			t.Errorf("on a phone in %s: got %q, want %q", scheme, got, want)
		}
	}
}

func TestTheDocsAndResultsAreCurrent(t *testing.T) {
	cgrouplab(t, "doc", "check", filepath.Join(testenv.Root, "README.md"), filepath.Join(testenv.Root, "results",
		"README.md"), filepath.Join(testenv.Root, "docs", "claims.md")).Want(t, 0)
	tables := string(testenv.Must(os.ReadFile(filepath.Join(testenv.Root, "results", "README.md")))(t))
	for _, name := range lab.Shipped() {
		if !strings.Contains(tables, "\n## "+name+": ") {
			t.Errorf("results lacks %s; run make results ONLY=%[1]s", name)
		}
	}
}
