//go:build linux

// Pid1 is the agent: it runs a workload as its child and reports on their
// common cgroup, which would be gone before anyone outside could read it.
//
// It shares the workload's limits, so it keeps to the standard library, to one
// loop, and to buffers that it allocates before the workload starts.
package main

import (
	"flag"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/internal/owncgroup"
)

// exitFailure is the agent's own exit code, as it is docker run's.
const exitFailure = 125

var (
	files       = flag.String("files", "", "cgroup files to read, separated by commas")
	every       = flag.Duration("every", time.Second, "time between readings")
	timeout     = flag.Duration("timeout", time.Minute, "kill the workload after this long")
	stopSignal  = flag.Int("stop-signal", agent.SIGTERM, "the signal that asks the workload to stop")
	stopTimeout = flag.Duration("stop-timeout", 10*time.Second, "time from -stop-signal to SIGKILL")
	godebug     = flag.String("godebug", "", "GODEBUG of the workload alone, as it would act on the agent too")
	gomemlimit  = flag.String("gomemlimit", "", "GOMEMLIMIT of the agent's children, if it would crash the agent")
	journal     = flag.String("journal", "", "write the frames to this file, and pass the workload's output through")
	processes   = flag.Bool("processes", false, "report the processes of the container")
	trackGrowth = flag.Bool("track-growth", false, "report the live heap and open files, and turn huge pages off")
	dropsCache  = flag.Bool("drop-cache", false, "only drop the image's files from the page cache")
	gate        = flag.Bool("gate", false, "start the workload only on request")
)

func main() {
	runtime.GOMAXPROCS(1)
	flag.Parse()
	out := newFrameWriter()
	code, err := run(out)
	if err != nil {
		out.send(agent.Failure, "", []byte(err.Error()))
		code = exitFailure
	}
	out.flush()
	os.Exit(code)
}

func run(out *frameWriter) (int, error) {
	if *dropsCache {
		return 0, dropCache()
	}
	if *journal != "" {
		file, err := os.OpenFile(*journal, os.O_WRONLY|os.O_TRUNC, 0)
		if err != nil {
			return 0, err
		}
		out.to = file
	}
	if *gomemlimit != "" {
		if err := os.Setenv("GOMEMLIMIT", *gomemlimit); err != nil {
			return 0, err
		}
	}
	group, err := owncgroup.Find()
	if err != nil {
		return 0, err
	}
	score, err := openOOMScoreAdj()
	if err != nil {
		return 0, err
	}
	// From here on the workload cannot open /proc/1/fd/1 to forge a frame.
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 0, 0); errno != 0 {
		return 0, os.NewSyscallError("prctl", errno)
	}

	place, _ := group.Place("cpu")
	out.send(agent.Info, agent.InfoVersion, []byte(group.Version()))
	out.send(agent.Info, agent.InfoNamespace, []byte(group.Namespace()))
	out.send(agent.Info, agent.InfoCgroupLine, []byte(place.Line))
	out.send(agent.Info, agent.InfoMountRoot, []byte(place.Root))
	out.send(agent.Info, agent.InfoOOMScoreAdj, score.given)

	sendProcessLimits(out)

	s := &supervisor{out: out, score: score, sampler: newSampler(out, group, strings.Split(*files, ","))}
	return s.supervise()
}
