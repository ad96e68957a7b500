//go:build integration

package e2e

import (
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

func TestEntrypointReplacesTheImagesCommand(t *testing.T) {
	image := testenv.ImageOf(t, "cgrouplab.test/entrypoint:1", []string{"echo", "from the image"},
		testenv.Programs(t, "echo")...)
	cgrouplab(t, "run", both, testenv.Lab(t, `
defaults: {image: "`+image+`"}
cases:
  - {name: control, expect: ['stdout == "from the image\n"']}
  - {name: one-word, entrypoint: echo, expect: ['stdout == "\n"']}
  - {name: list, entrypoint: [echo, a], args: [b], expect: ['stdout == "a b\n"']}
  - {name: empty, entrypoint: "", args: [echo, c], init: false, expect: ['stdout == "c\n"']}
`)).Want(t, 0, "All 8 runs passed")

	run := cgrouplab(t, "try", "--entrypoint=echo", image, "--", "d").Want(t, 0)
	got := run.Records[0].Containers[0]
	if got.Output != "d\n" || !strings.HasSuffix(got.Command, "--entrypoint=echo "+image+" d") {
		t.Errorf("%s printed %q", got.Command, got.Output)
	}
}
