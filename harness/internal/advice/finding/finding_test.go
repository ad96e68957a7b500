package finding

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

func TestEachRuleIsWhole(t *testing.T) {
	seen := map[Name]bool{}
	for _, rule := range Rules {
		if seen[rule.Name] || !slices.Contains(severities, rule.Severity) || rule.Summary == "" || rule.Help == "" ||
			rule.Commands == nil || !slices.Contains(lab.Shipped(), rule.Lab) {
			t.Errorf("%+v", rule)
		}
		seen[rule.Name] = true
	}
	sources, _ := filepath.Glob("rules_*.go")
	names := 0
	for _, source := range sources {
		text, _ := os.ReadFile(source)
		names += strings.Count(string(text), ` Name = "`)
	}
	if names != len(Rules) {
		t.Errorf("there are %d names and %d rules", names, len(Rules))
	}
}

func TestTheManualHasTheTable(t *testing.T) {
	var want strings.Builder
	_ = WriteList(&want, render.Markdown, render.Style{})
	if got, _ := os.ReadFile("../../../../docs/rules.md"); string(got) != want.String() {
		t.Error("docs/rules.md is stale; run make docs")
	}
}

func TestEachFormat(t *testing.T) {
	large := HeapTooLarge.New("a <b>\n::error::").WithEvidence("the sum").WithFix("lower it")
	unread := NotChecked.New("x")
	page := Page{Rows: [][]string{{"A"}, {"b|c"}}, Findings: []Finding{
		unread.At(Place{Subject: "web"}), unread.At(Place{Subject: "db"}),
		large.At(Place{File: "a,b", Line: 1}), large.At(Place{File: "a,b", Line: 1}),
		large.At(Place{File: "c", Line: 2}),
	}}
	for format, texts := range map[render.Format][]string{
		render.Text: {
			"a,b:1, c:2: error: a <b>",
			"[heap-too-large]\n  The sum.\n  Fix: lower it.\n\nweb, db: advice: x. [not-checked]",
			"cgrouplab rules NAME",
		},
		render.Markdown: {`| b\|c |`, `error: a \<b\>`},
		render.GitHub: {
			"::error file=a%2Cb,line=1,title=heap-too-large::a <b>",
			"%0AThe sum.%0AFix: lower it.\n::error file=c,line=2,",
			"\n::notice title=not-checked::web: x, here and in 1 other place.\n",
		},
	} {
		var out strings.Builder
		_ = page.Write(&out, format, render.Style{})
		for _, text := range texts {
			if !strings.Contains(out.String(), text) || strings.Contains(out.String(), "\n::error::") {
				t.Errorf("no %q in\n%s", text, &out)
			}
		}
	}
}

func TestIgnore(t *testing.T) {
	ignored, err := Ignore([]string{"throttled"})
	if got := ignored.Filter([]Finding{Throttled.New("a"), Paused.New("b")}); err != nil || len(got) != 1 ||
		got[0].Fails() {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := Ignore([]string{"throtled"}); err == nil || !strings.Contains(err.Error(), "throttled") {
		t.Errorf("got %v", err)
	}
}
