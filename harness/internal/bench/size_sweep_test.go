//go:build integration

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// compareWithSweep lowers a proposal in steps of 7% until it fails. It logs a row of the table in docs/sizing.md.
func compareWithSweep(b *testing.B, dir string, found sizing) {
	const mebibyte, floor = 1 << 20, 6
	proposal := int(found.Proposal.Limit / mebibyte)
	smallest := proposal
	for smallest > floor {
		limit := max(min(smallest*93/100, smallest-1), floor)
		if !passesFiveTimes(b, dir, scaled(found, limit)) {
			break
		}
		smallest = limit
	}
	b.Logf("proposal %d MiB with %.0f MiB for growth, heap %.0f MiB, failed at %.0f MiB; sweep %d MiB", proposal,
		found.AddedForGrowth/mebibyte, found.Proposal.Heap/mebibyte, found.Margin.Failed/mebibyte, smallest)
	if smallest > floor {
		atMost(b, "x-sweep", float64(proposal)/float64(smallest), 1.25)
	}
}

// scaled returns the saved lab with another memory limit in MiB, and with its heap setting in the same proportion.
func scaled(found sizing, limit int) string {
	proposal, heap := int(found.Proposal.Limit)>>20, int(found.Proposal.Heap)>>20
	text := regexp.MustCompile(fmt.Sprintf(`(memory: |memory-swap: |memory_max == )%d(m|\*MiB)`, proposal)).
		ReplaceAllString(found.Lab, fmt.Sprintf("${1}%d${2}", limit))
	return regexp.MustCompile(`(GOMEMLIMIT: |-Xms|-Xmx|--max-old-space-size=)\d+`).
		ReplaceAllString(text, fmt.Sprintf("${1}%d", heap*limit/proposal))
}

// passesFiveTimes does not count a run that a busy host spoilt, since that would flatter the proposal.
func passesFiveTimes(b *testing.B, dir, lab string) bool {
	if err := os.WriteFile(filepath.Join(dir, "sweep.yaml"), []byte(lab), 0o666); err != nil {
		b.Fatal(err)
	}
	for passes, runs := 0, 0; passes < 5; runs++ {
		run := testenv.RunIn(b, dir, "run", "sweep.yaml", "--case=proposal", "--repeat=1")
		last := run.Records[len(run.Records)-1]
		spoilt := last.Busy && last.Observed["oom_kills"].Float() == 0
		switch {
		case run.Code == 0:
			passes++
		case run.Code == 2 || runs > 20:
			b.Fatalf("the sweep cannot run:\n%s%s", run.Stdout, run.Stderr)
		case !spoilt:
			b.Logf("%s: %.200s", last.Containers[len(last.Containers)-1].Request.Limits, last.Reason)
			return false
		}
	}
	return true
}
