// Cgrouplab settles questions about container resource limits by experiment.
package main

import (
	"os"

	"github.com/cgrouplab/cgrouplab/harness/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
