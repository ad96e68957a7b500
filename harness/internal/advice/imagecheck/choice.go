package imagecheck

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/runtimes"
)

// A choice is how a runtime sized itself. A number that it did not give is 0.
type choice struct {
	cpus int
	heap int64
	// unlimitedHeap is its heap limit without a memory limit. It is measured only if no flag sets the heap limit.
	unlimitedHeap int64
	// missing says why a number is 0.
	missing string
}

// A probe has a runtime print its choice and end.
type probe struct {
	args []string
	// cpus and heap each find a number in the output. heap is nil for a runtime without a heap limit.
	cpus, heap *regexp.Regexp
}

// probeTimeout leaves time for a JVM to start on a small part of a CPU.
const probeTimeout = 2 * time.Minute

var (
	printedCPUs = regexp.MustCompile(`(?m)^probe cpus=(\d+)`)
	probes      = map[tuning.Runtime]probe{
		tuning.JVM: {
			// Java 8 has no -Xlog, so it gives only its heap limit.
			args: []string{
				"-XX:+IgnoreUnrecognizedVMOptions", "-XX:+PrintCommandLineFlags", "-Xlog:os=debug", "-version",
			},
			cpus: regexp.MustCompile(`Initial active processor count set to (\d+)`),
			heap: regexp.MustCompile(`(?m)^-XX:(?:.* -XX:)?MaxHeapSize=(\d+) `),
		},
		tuning.Node: {
			args: []string{"-e", `const os = require("os");
				console.log("probe cpus=%d heap=%d",
					os.availableParallelism ? os.availableParallelism() : os.cpus().length,
					require("v8").getHeapStatistics().heap_size_limit);
				process.exit()`},
			cpus: printedCPUs,
			heap: regexp.MustCompile(`(?m)^probe cpus=\d+ heap=(\d+)`),
		},
		tuning.Python: {
			args: []string{"-c", `import multiprocessing; print("probe cpus=%d" % multiprocessing.cpu_count())`},
			cpus: printedCPUs,
		},
	}
)

const overwritten = "it overwrote its arguments before they were read; give its own command after --"

// choiceOf returns how a program of the limited run sizes itself.
func (c *Check) choiceOf(ctx context.Context, p result.Program, limited *result.Record) (choice, error) {
	runtime := runtimes.Of(p)
	switch {
	case runtime == tuning.Go:
		return goChoice(limited), nil
	case p.Retitled:
		return choice{missing: overwritten}, nil
	case probes[runtime].args == nil || runtime == tuning.Python &&
		(c.CPUs == "" || !strings.HasPrefix(p.Name, "python")):
		return choice{}, nil
	}
	r, err := c.RunCase(ctx, probeCase(c.newCase("probe "+p.Name, c.CPUs, c.Memory), p))
	if err != nil {
		return choice{}, err
	}
	chosen := choice{
		cpus: int(find(probes[runtime].cpus, r)), heap: find(probes[runtime].heap, r),
		missing: "it did not print this when it was run by itself" + lastOutput(r),
	}
	if c.Memory == "" || chosen.heap == 0 || runtimes.ProcessOf(p).HeapFlag() != "" {
		return chosen, nil
	}
	r, err = c.RunCase(ctx, probeCase(c.newCase("probe "+p.Name+" unlimited", c.CPUs, ""), p))
	if err != nil {
		return choice{}, err
	}
	chosen.unlimitedHeap = find(probes[runtime].heap, r)
	return chosen, nil
}

// probeCase changes a case to run a program's probe, with the flags and variables that the program had.
func probeCase(b lab.Builder, p result.Program) lab.Builder {
	runtime := runtimes.Of(p)
	b.SetEntrypoint([]string{p.Path})
	b.SetArgs(slices.Concat(p.Flags, probes[runtime].args))
	b.SetTimeout(probeTimeout)
	// A start-up script may have unset a variable of the image. But an empty one would override Node's --env-file.
	hasEnvFile := slices.ContainsFunc(p.Flags, func(flag string) bool { return strings.HasPrefix(flag, "--env-file") })
	for _, name := range runtime.Variables() {
		if p.Env[name] != "" || !p.Hidden && !hasEnvFile {
			b.SetEnv(name, p.Env[name])
		}
	}
	return b
}

func find(pattern *regexp.Regexp, r *result.Record) int64 {
	if pattern == nil {
		return 0
	}
	match := pattern.FindStringSubmatch(r.Containers[0].Output)
	if match == nil {
		return 0
	}
	n, _ := strconv.ParseInt(match[1], 10, 64) // too many digits give the largest number
	return n
}

func goChoice(r *result.Record) choice {
	chosen := choice{missing: "it printed no trace on standard error; try cgrouplab check-go"}
	others := slices.DeleteFunc(programsToCheck(r), func(other result.Program) bool { return !other.Go })
	if len(others) > 1 {
		chosen.missing = "several Go programs wrote to one trace; run each by itself, with --entrypoint"
		return chosen
	}
	chosen.cpus = int(r.Observed[metric.GOMAXPROCS].Float())
	return chosen
}
