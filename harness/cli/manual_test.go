package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// root is the top of the repository.
var root = filepath.Join("..", "..")

// manual returns the text of every page of the manual, by its path.
func manual(t *testing.T) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(root, "docs", "*.md")) // the pattern is valid
	guides, _ := filepath.Glob(filepath.Join(root, "docs", "guides", "*.md"))
	paths = append(paths, guides...)
	pages := map[string]string{}
	for _, path := range append(paths, filepath.Join(root, "README.md"), filepath.Join(root, "results", "README.md")) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

func TestTheManualsTablesAndChartsAreCurrent(t *testing.T) {
	args := []string{"doc", "check"}
	for path, text := range manual(t) {
		if strings.Contains(text, "\n<!-- cgrouplab ") {
			args = append(args, path)
		}
	}
	var out strings.Builder
	if code := Main(args, nil, &out, &out); code != 0 {
		t.Errorf("%srun make docs", &out)
	}
}

func TestTheGalleryHasEveryShippedLab(t *testing.T) {
	gallery := manual(t)[filepath.Join(root, "results", "README.md")]
	labs, err := lab.Read(lab.Shipped(), lab.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, l := range labs {
		for _, want := range []string{"](#" + l.Name + ")", "Run it with `make lab-" + l.Name + "`.",
			"\n![" + render.EscapeMarkdown(l.Title)} {
			if !strings.Contains(gallery, want) {
				t.Errorf("results/README.md lacks %q; add the lab, and run make results ONLY=%s", want, l.Name)
			}
		}
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages := manual(t)
	link, heading := regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`), regexp.MustCompile(`(?m)^#+ (.*)|<a id="(.*)">`)
	for path, text := range pages {
		for _, m := range link.FindAllStringSubmatch(text, -1) {
			target := path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(path), m[1])
			}
			anchors := []string{""}
			for _, h := range heading.FindAllStringSubmatch(pages[target], -1) {
				anchors = append(anchors, strings.ToLower(strings.ReplaceAll(h[1]+h[2], " ", "-")))
			}
			if _, err := os.Stat(target); err != nil || !slices.Contains(anchors, m[2]) {
				t.Errorf("%s links to %s, which does not exist", path, m[0])
			}
		}
	}
}
