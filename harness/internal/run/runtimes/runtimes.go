// Package runtimes recognises the language runtime that ran in a container, and the settings that size it.
//
// A Recorder turns the processes that the agent reports into the programs of a record. The other functions read only
// records.
package runtimes

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// Of returns the runtime of a program.
func Of(p result.Program) tuning.Runtime {
	if p.Go {
		return tuning.Go
	}
	return tuning.RuntimeOf(p.Name)
}

// ProcessOf returns a program as tuning takes it.
func ProcessOf(p result.Program) tuning.Process {
	return tuning.Process{
		Runtime: Of(p), Flags: tuning.Words(p.Flags...), Script: p.Script, Env: tuning.Known(p.Env),
		Count: max(p.Processes, 1), Workers: p.Workers,
	}
}

// packageManagers run on Node, and stay alive while the script that they started runs.
var packageManagers = []string{"npm", "npx", "yarn", "pnpm"}

// packageManager returns the package manager that a script's path or a process title names, or "".
func packageManager(script string) string {
	command, _, _ := strings.Cut(script, " ")
	name, _, _ := strings.Cut(path.Base(command), ".")
	if name = strings.TrimSuffix(name, "-cli"); slices.Contains(packageManagers, name) {
		return name
	}
	return ""
}

// wrappers are the programs that usually only start another, or wait for it.
var wrappers = []string{"sh", "ash", "dash", "bash", "busybox", "sleep", "tini", "dumb-init"}

// IsWrapper reports whether a program is a shell, an init or a package manager.
func IsWrapper(p result.Program) bool {
	return slices.Contains(wrappers, p.Name) || slices.Contains(packageManagers, p.Name)
}

// ByWeight returns a container's programs other than wrappers. The one that held the most memory for the longest time
// is first, so that a helper which a start-up script runs is not taken for the service.
func ByWeight(c result.Container) []result.Program {
	weight := func(p result.Program) float64 { return float64(p.RSSPeak) * float64(p.SeenMS+1) }
	programs := slices.DeleteFunc(slices.Clone(c.Programs), IsWrapper)
	slices.SortStableFunc(programs, func(a, b result.Program) int { return cmp.Compare(weight(b), weight(a)) })
	return programs
}

// Identify returns the runtime of a container's main program.
func Identify(c result.Container) tuning.Runtime {
	if c.Request.Workload != "" || c.Request.Package != "" {
		return tuning.Go
	}
	programs := ByWeight(c)
	if len(programs) > 0 && (Of(programs[0]) != "" || !programs[0].Hidden) {
		return Of(programs[0])
	}
	// The executable was not seen, which leaves the Go runtime's trace. A helper such as gosu also prints gomaxprocs
	// there, but it does not run long enough to collect garbage.
	if c.Samples[metric.Heap] != nil {
		return tuning.Go
	}
	return ""
}

// OwnHeapFlag returns the main program's flag that overrides a heap size in its runtime's usual variable, or "". It is
// on the command line, or in a variable that a JVM reads after JAVA_TOOL_OPTIONS.
func OwnHeapFlag(c result.Container) string {
	runtime := Identify(c)
	for _, p := range ByWeight(c) {
		p.Env = map[string]string{
			"JDK_JAVA_OPTIONS": p.Env["JDK_JAVA_OPTIONS"], "_JAVA_OPTIONS": p.Env["_JAVA_OPTIONS"],
		}
		flag := ProcessOf(p).HeapFlag()
		if flag == "" && runtime == tuning.JVM {
			flag = ProcessOf(p).InitialHeapFlag()
		}
		if flag != "" && Of(p) == runtime {
			return flag
		}
	}
	return ""
}

// The JVM also throws OutOfMemoryError for threads, metaspace and direct buffers, which are outside its heap.
var heapExhausted = regexp.MustCompile(
	`java\.lang\.OutOfMemoryError: (Java heap space|GC overhead limit exceeded)` +
		`|java\.lang\.OutOfMemoryError thrown from the UncaughtExceptionHandler` +
		`|Too small maximum heap|JavaScript heap out of memory|Fatal (javascript OOM|JavaScript out of memory)` +
		`|(?m:^([\w.]+\._Array)?MemoryError\b)`)

// HeapExhausted reports whether a program's output says that its runtime ran out of heap. That is no OOM kill, so the
// kernel does not count it.
func HeapExhausted(output string) bool { return heapExhausted.MatchString(output) }

// Java 8 says "Direct buffer memory", and Java 17 "Cannot reserve 9 bytes of direct buffer memory". Netty counts its
// own buffers against the same limit.
var directMemoryError = regexp.MustCompile(`OutOfMemoryError: .*[Dd]irect buffer memory|OutOfDirectMemoryError`)

// DirectMemoryExhausted reports whether a JVM's output says that its direct buffers have reached their limit.
func DirectMemoryExhausted(output string) bool { return directMemoryError.MatchString(output) }
