//go:build linux

// Cgrouphelper writes and reads the cgroups of one case. It runs in a container that sees the host's cgroup tree, so
// the harness needs nothing but the engine's socket.
//
// It reads a cgroupwrite.Request from each line of its input, and prints a cgroupwrite.Response. On SIGTERM or at its
// deadline, it removes the cgroups that it created.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"os"
	"os/signal"
	"regexp"
	"syscall"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupwrite"
)

func main() {
	root := flag.String("root", "", "name of the cgroup that holds the parents")
	systemd := flag.Bool("systemd", false, "have systemd make the parents, as slices")
	deadline := flag.Duration("deadline", time.Minute, "clean up and end after this long")
	flag.Parse()
	// An empty name would stand for the root of the host's hierarchy, whose processes remove would kill.
	if !rootPattern.MatchString(*root) {
		log.Fatalf("-root is %q, which is not the name of a run's cgroup", *root)
	}
	h := newHierarchy(*root, *systemd)

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	signal.Ignore(syscall.SIGPIPE)
	requests := make(chan cgroupwrite.Request)
	go func() {
		// The end of the input is ignored, because --keep leaves the cgroups in place.
		for in := json.NewDecoder(os.Stdin); ; {
			var request cgroupwrite.Request
			if in.Decode(&request) != nil {
				return
			}
			requests <- request
		}
	}()

	for out, expired, over := json.NewEncoder(os.Stdout), time.After(*deadline), false; !over; {
		select {
		case request := <-requests:
			_ = out.Encode(h.handle(request)) // the deadline deals with a harness that has gone
		case <-signals:
			over = true
		case <-expired:
			over = true
		}
	}
	if err := h.remove(); err != nil {
		log.Fatal(err)
	}
}

var rootPattern = regexp.MustCompile(`^cgrouplab_\d{8}_\d{6}_[0-9a-f]{6}_\d+$`)
