//go:build go1.22

// Package workload is what the shipped workloads have in common: a deadline, a
// way to stop, sizes on the command line, and report lines for the harness.
package workload

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// exitDeadline is the code of a workload that outlived -deadline, as in timeout(1).
const exitDeadline = 124

// reporting is whether the harness is reading. A person gets no report lines.
var reporting = os.Getenv("CGROUPLAB") != ""

// Start parses the command line, arms the deadline and reports the runtime.
func Start(summary string) {
	deadline := flag.Duration("deadline", 10*time.Minute, "give up with exit code 124 after this long")
	ignoreTerm := flag.Bool("ignore-term", false, "carry on after SIGTERM, where the default is to exit with 0")
	flag.CommandLine.Init(os.Args[0], flag.ContinueOnError)
	flag.CommandLine.Usage = func() {
		fmt.Fprintf(os.Stderr, "%s\n\nFlags:\n", summary)
		flag.PrintDefaults()
	}
	if err := flag.CommandLine.Parse(os.Args[1:]); err != nil {
		reportUsageError(err.Error())
		if errors.Is(err, flag.ErrHelp) {
			os.Exit(0)
		}
		os.Exit(2)
	}
	Require(flag.NArg() == 0, "unexpected argument %q; -help lists the flags", flag.Arg(0))

	time.AfterFunc(*deadline, func() {
		fmt.Fprintf(os.Stderr, "giving up at the deadline of %v\n", *deadline)
		os.Exit(exitDeadline)
	})
	term := make(chan os.Signal, 1)
	signal.Notify(term, syscall.SIGTERM)
	go func() {
		for range term {
			if !*ignoreTerm {
				os.Exit(0)
			}
			fmt.Println("ignoring SIGTERM")
			Report("sigterm=1")
		}
	}()
	Report("go_version=%s gomaxprocs=%d num_cpu=%d", GoVersion(), runtime.GOMAXPROCS(0), runtime.NumCPU())
}

// GoVersion returns the version of Go that built the program, such as "1.25.8".
func GoVersion() string {
	version, _, _ := strings.Cut(strings.TrimPrefix(runtime.Version(), "go"), " ")
	return version
}

// Report prints a line of name=value pairs for the harness.
func Report(format string, args ...any) {
	if reporting {
		fmt.Printf("cgrouplab: "+format+"\n", args...)
	}
}

// Require ends the program as misused unless ok holds.
func Require(ok bool, format string, args ...any) {
	if !ok {
		fmt.Fprintf(os.Stderr, format+"\n", args...)
		reportUsageError(fmt.Sprintf(format, args...))
		os.Exit(2)
	}
}

// Must ends the program as failed if err is not nil.
func Must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// reportUsageError tells the harness that no experiment ran, which an exit code alone could not.
func reportUsageError(message string) { Report("usage error: %s", message) }
