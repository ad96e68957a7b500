//go:build integration

package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

func TestShardsMergeIntoTheWhole(t *testing.T) {
	parts := t.TempDir()
	for i := 1; i <= 3; i++ {
		cgrouplab(t, "run", "limits", "--shard", fmt.Sprint(i, "/3"),
			"--out", filepath.Join(parts, fmt.Sprint(i))).Want(t, 0)
	}
	whole := t.TempDir()
	printed := cgrouplab(t, "run", "limits", "--format=markdown", "--out", whole).Want(t, 0).Stdout
	merged := cgrouplab(t, "report", parts, "--format=markdown", "--footer=full").Want(t, 0).Stdout
	if merged != printed {
		t.Errorf("the shards give\n%s\nand the whole\n%s", merged, printed)
	}
	// With one run on each side, chance can leave a peak undecided, or a short case without a sample of it. Nothing may
	// count as a change.
	if diff := cgrouplab(t, "diff", parts, whole); diff.Code != 3 {
		diff.Want(t, 0, "Cases on both sides: 14. No verdict or exact value has changed")
	} else {
		diff.Want(t, 3, "Cases on both sides: 14.", "Undecided")
	}

	// The command under the table gives the table again.
	again := testenv.Command(t,
		strings.Fields(regexp.MustCompile(`(?m)^cgrouplab (.*)`).FindStringSubmatch(printed)[1])...)
	testenv.Finish(t, again).Want(t, 0, "14 pass")
}
