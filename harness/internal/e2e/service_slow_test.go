//go:build integration && slow

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

func TestAPackageUnderLoadInAVM(t *testing.T) {
	in(t, serviceProject(t), "run", both, "--host=vm:v2", "labs/service.yaml").Want(t, 0, "2 pass")
}

func TestTheLatencyLab(t *testing.T) {
	cgrouplab(t, "run", "latency", "--host=local", "--host=vm:v2", "--case=*v2").Want(t, 0, "1 pass")
	cgrouplab(t, "run", "latency", "--host=local", both).Want(t, 0, "8 pass").WantNoCautions(t)
}

// TestSizeOnRealServers sizes two servers of other people's, one as a package and
// one as an image, and then tries each of its three claims ten times.
func TestSizeOnRealServers(t *testing.T) {
	load := []string{"--save=guard.yaml", "--rate=499", "--warm-up=1s", "--duration=3s"}
	t.Run("go-httpbin", func(t *testing.T) {
		dir := project(t, nil)
		get := exec.Command("go", "get", "github.com/mccutchen/go-httpbin/v2@v2.18.3")
		get.Dir = dir
		testenv.Must(get.Output())(t)
		module := filepath.Join(
			string(bytes.TrimSpace(testenv.Must(exec.Command("go", "env", "GOMODCACHE").Output())(t))),
			"github.com/mccutchen/go-httpbin/v2@v2.18.3")
		tryTheClaims(t, dir, size(t, dir, append(load, module+"/cmd/go-httpbin", "--url=http://app:8080/get")...))
	})
	t.Run("caddy", func(t *testing.T) {
		dir, image := t.TempDir(), debianImage(t, "example/caddy:bookworm", "caddy")
		tryTheClaims(t, dir, size(t, dir, append(load, image, "--url=http://app:8080/debian_version",
			"--", "caddy", "file-server", "--root=/etc", "--listen=:8080")...))
	})
}

func tryTheClaims(t *testing.T, dir string, found sized) {
	kills := func(limit float64) int {
		text := regexp.MustCompile(`(memory(-swap)?): \w+`).ReplaceAllString(found.Lab, fmt.Sprintf("$1: %.0f", limit))
		if err := os.WriteFile(filepath.Join(dir, "other.yaml"), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		var runs []*result.Record
		for line := range strings.Lines(in(t, dir, "run", "other.yaml", "--repeat=10", "--format=json").Stdout) {
			runs = append(runs, &result.Record{})
			if err := json.Unmarshal([]byte(line), runs[len(runs)-1]); err != nil {
				t.Fatal(err)
			}
		}
		if len(runs) != 10 {
			t.Fatalf("%d runs", len(runs))
		}
		return len(slices.DeleteFunc(runs, func(r *result.Record) bool { return r.Observed["running"].True() }))
	}
	in(t, dir, "run", "guard.yaml", "--repeat=10").Want(t, 0, "10 pass").WantNoCautions(t)
	atFatal, above := kills(found.Margin.Fatal), kills(1.25*found.Margin.Fatal)
	t.Logf("killed %d of 10 at the fatal limit, and %d at 1.25 times that", atFatal, above)
	if atFatal < 9 || above > 0 {
		t.Fail()
	}
}
