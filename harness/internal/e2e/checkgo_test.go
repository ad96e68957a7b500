//go:build integration

package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/gocheck"
	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// TestCheckGoAgreesWithTheKernel holds check-go against what each cell of the
// gomaxprocs lab was seen to do.
func TestCheckGoAgreesWithTheKernel(t *testing.T) {
	images, outputs, cells := map[string]string{}, map[string]string{}, 0
	err := new(result.Reader).Read([]string{filepath.Join(testenv.Root, "results", "gomaxprocs.jsonl")},
		func(r *result.Record) error {
			asked, seen := r.Containers[0].Request, r.Observed
			build := asked.Go + " " + asked.GoMod
			if images[build] == "" {
				var loaded struct{ Image string }
				out := cgrouplab(t, "images", "load", "cpuspin", both, "--format=json", "--go="+asked.Go,
					"--go-mod="+asked.GoMod).Want(t, 0).Stdout
				if err := json.Unmarshal([]byte(out), &loaded); err != nil {
					return err
				}
				images[build] = loaded.Image
			}
			limit := seen["cpu_quota_us"].Float() / seen["cpu_period_us"].Float()
			if seen["cpu_quota_us"] == metric.Unlimited {
				limit = 0
			}
			args := []string{
				"check-go", images[build], "--format=json", "--engine=" + r.Host.Engine, fmt.Sprint("--cpus=", limit),
				"--node-cpus=" + seen["num_cpu"].String(),
			}
			for name, value := range asked.Env {
				args = append(args, "--env="+name+"="+value)
			}
			if outputs[fmt.Sprint(args)] == "" {
				outputs[fmt.Sprint(args)] = cgrouplab(t, args...).Stdout
			}
			for line := range strings.Lines(outputs[fmt.Sprint(args)]) {
				var c gocheck.Cell
				if err := json.Unmarshal([]byte(line), &c); err != nil {
					return err
				}
				if c.Cgroup == r.Host.Cgroup && c.Namespace == seen["cgroupns"].String() {
					cells++
					if metric.Num(c.GoMaxProcs) != seen["gomaxprocs"] ||
						(c.Cause == "golang/go#76390") != (r.Verdict == result.KnownBug) {
						t.Errorf("%s %v had %v, and check-go says %+v", r.Case, r.Params, seen["gomaxprocs"], c)
					}
				}
			}
			return nil
		})
	if err != nil || cells != 2*64 { // the lab was run twice
		t.Errorf("compared %d cells: %v", cells, err)
	}
	cgrouplab(t, "check-go", images["1.25 "]).Want(t, 1, "golang/go#76390", "or build with Go 1.26")
	cgrouplab(t, "check-go", images["1.25 "], "--cgroup=v2").Want(t, 0)
	cgrouplab(t, "check-go", images["1.26 1.24"]).Want(t, 1, "a go line below 1.25")
}

func TestCheckGoOnWhatIsNotGo(t *testing.T) {
	cgrouplab(t, "check-go", testenv.Binary).Want(t, 0, "kept")
	cgrouplab(t, "check-go", testenv.Must(exec.LookPath("sh"))(t)).Want(t, 2, "is not a Go program")
	image := testenv.ImageOf(t, "example/not-go:1", []string{"sh"}, testenv.Programs(t, "sh")...)
	cgrouplab(t, "check-go", image).Want(t, 2, "sh in example/not-go:1 is not a Go program")
	cgrouplab(t, "check-go", image, "--path=/api").Want(t, 2, "the image has no /api")
}
