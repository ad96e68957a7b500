//go:build linux

// Cgroupreader reads other containers' cgroups for the harness. It runs in a container that sees the host's processes
// and, read-only, its cgroups.
//
// It reads a cgroupread.Request from each line of its input, and prints a cgroupread.Response.
package main

import (
	"encoding/json"
	"flag"
	"os"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupread"
)

func main() {
	deadline := flag.Duration("deadline", time.Minute, "end after this long")
	flag.Parse()
	time.AfterFunc(*deadline, func() { os.Exit(0) })

	var reader cgroupread.Reader
	for in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); ; {
		var request cgroupread.Request
		if in.Decode(&request) != nil || out.Encode(reader.Read(request)) != nil {
			return
		}
	}
}
