package explain

import (
	"strings"
	"testing"

	"gotest.tools/v3/golden"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// To accept a change in the output, run go test with -update and read the difference.
func TestEveryFormatMatchesItsGoldenFile(t *testing.T) {
	known := Node{Cgroup: cgroup.V2, Memory: 8 << 30, CPUs: 8, Runtime: "runc", RuntimeVersion: model.Version{1, 4}}
	known.Usage = map[string]int64{"shop": 900 << 20, "report": 50 << 20}
	for _, test := range []struct {
		name, input string
		node        Node
	}{
		{"pods", "pods.yaml", known},
		{"pods-on-any-node", "pods.yaml", Node{}},
		{"compose", "compose.yaml", v1},
		{"run", "run.sh", v1},
	} {
		e, err := read(t, test.input, string(golden.Get(t, test.input)), test.node)
		if err != nil {
			t.Fatal(err)
		}
		for _, format := range []render.Format{render.Text, render.Markdown, render.JSON, render.GitHub} {
			var out strings.Builder
			if err := e.Write(&out, format, render.Style{Full: true}); err != nil {
				t.Fatal(err)
			}
			golden.Assert(t, out.String(), test.name+"-"+string(format)+".golden")
		}
	}
}
