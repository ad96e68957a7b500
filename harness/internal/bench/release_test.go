//go:build integration

package bench

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
)

// BenchmarkFirstRun compares the first run of a release's binary with the second. Before the first, the cache is empty
// and the engine has none of cgrouplab's images.
func BenchmarkFirstRun(b *testing.B) {
	dir := b.TempDir()
	unpack := exec.Command("sh", "-ec",
		`make -C "$0" dist DIST="$PWD" PLATFORMS="linux-$(go env GOARCH)"; tar -xf *.tar.gz --strip-components=1`,
		testenv.Root)
	unpack.Dir = dir
	testenv.Must(unpack.Output())(b)
	for _, name := range engine.Names {
		b.Run(name, func(b *testing.B) {
			var times [2][]time.Duration
			for range 7 {
				testenv.Must(testenv.Engine(b, name).RemoveOwnImages(b.Context()))(b)
				cache := b.TempDir()
				for i := range times {
					cmd := testenv.Command(b, "run", "oom", "--engine", name)
					cmd.Path = filepath.Join(dir, "cgrouplab")
					cmd.Env = append(cmd.Env, "PATH=/nonexistent", "CGROUPLAB_CACHE="+cache)
					start := time.Now()
					testenv.Finish(b, cmd).Want(b, 0)
					times[i] = append(times[i], time.Since(start))
				}
			}
			ratio(b, "second-run", times[0], times[1], 1.5)
		})
	}
}
