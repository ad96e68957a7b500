package toolchain

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
)

const condaPrometheus = "2.34.0"

// Prometheus returns the path of the prometheus on the PATH, or else of one from conda-forge.
func (f *Finder) Prometheus(ctx context.Context) (string, error) {
	if path, ok := proc.Find("prometheus"); ok {
		return path, nil
	}
	dir, err := f.Conda(ctx, "", "prometheus", condaPrometheus)
	if err != nil {
		return "", fmt.Errorf("a promql step needs Prometheus: put prometheus on the PATH, or install micromamba\n"+
			"  conda-forge: %w", err)
	}
	return filepath.Join(dir, "bin", "prometheus"), nil
}
