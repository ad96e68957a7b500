// Prebuild writes to standard output the archive of agents and workloads that scripts/dist embeds in a release.
package main

import (
	"context"
	"log"
	"log/slog"
	"os"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/toolchain"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
)

func main() {
	c, err := cache.Open(slog.Default())
	if err != nil {
		log.Fatal(err)
	}
	builder := &image.Builder{Cache: c, Tools: &toolchain.Finder{Cache: c}}
	if err := builder.WritePrebuilt(context.Background(), os.Stdout, lab.Workloads()); err != nil {
		log.Fatal(err)
	}
}
