package claims

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

func TestAClaimNeedsItsCaseToHavePassedEverywhere(t *testing.T) {
	file := filepath.Join(t.TempDir(), "claims.yaml")
	if err := os.WriteFile(file, []byte("Topic:\n  A1: {claim: a | b, only: on Mondays, cases: [lab/case]}\n"),
		0o666); err != nil {
		t.Fatal(err)
	}
	for want, verdicts := range map[string][]result.Verdict{
		`| A1 | a \| b | Holds with a condition: on Mondays | lab/case (v2) |`: {result.Pass, result.Skip},
		"claims.yaml:2: A1 rests on lab/case":                                  {result.Pass, result.Fail},
		"has not passed":                                                       {result.Skip, result.Observed},
	} {
		var out strings.Builder
		page, err := Open(file, &out)
		if err != nil {
			t.Fatal(err)
		}
		for _, v := range verdicts {
			_ = page.Write(&result.Record{Lab: "lab", Case: "case", Verdict: v, Host: result.Host{Cgroup: "v2"}})
		}
		if err := page.Close(); err != nil {
			out.WriteString(err.Error())
		}
		if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
			t.Errorf("%v gives %s", verdicts, &out)
		}
	}
}
