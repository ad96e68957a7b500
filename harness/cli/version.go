package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// release is set by the linker in builds that make makes.
var release string

var version = sync.OnceValue(func() string {
	info, ok := debug.ReadBuildInfo()
	if ok && release == "" && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return cmp.Or(release, "devel")
})

func (a *app) versionCommand() *cobra.Command {
	type build struct {
		Version  string `json:"version"`
		Go       string `json:"go_version"`
		Platform string `json:"platform"`
	}
	cmd := &cobra.Command{Use: "version", Short: "Print cgrouplab's version", Args: cobra.NoArgs}
	format := addFormat(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		b := build{version(), strings.TrimPrefix(runtime.Version(), "go"), runtime.GOOS + "/" + runtime.GOARCH}
		if format.Format == render.JSON {
			return show(a, render.JSON, []build{b}, nil, nil)
		}
		_, err := fmt.Fprintf(a.stdout, "cgrouplab %s, built with Go %s for %s\n", b.Version, b.Go, b.Platform)
		return inconclusive(err)
	}
	return cmd
}
