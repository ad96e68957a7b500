// Package runtimes recognises the language runtime that ran in a container, and the settings that size it.
//
// A Recorder turns the processes that the agent reports into the programs of a record. The other functions read only
// records.
package runtimes

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A Runtime is a language runtime, or "" for one that is not recognised.
type Runtime string

// The runtimes that are recognised.
const (
	Go     Runtime = "go"
	JVM    Runtime = "jvm"
	Node   Runtime = "node"
	Python Runtime = "python"
)

var pythonName = regexp.MustCompile(`^python[\d.]*t?$`)

// Of returns the runtime of a program.
func Of(p result.Program) Runtime {
	switch {
	case p.Go:
		return Go
	case p.Name == "java":
		return JVM
	case p.Name == "node" || p.Name == "nodejs":
		return Node
	case pythonName.MatchString(p.Name):
		return Python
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
func Identify(c result.Container) Runtime {
	if c.Request.Workload != "" || c.Request.Package != "" {
		return Go
	}
	programs := ByWeight(c)
	if len(programs) > 0 && (Of(programs[0]) != "" || !programs[0].Hidden) {
		return Of(programs[0])
	}
	// The executable was not seen, which leaves the Go runtime's trace. A helper such as gosu also prints gomaxprocs
	// there, but it does not run long enough to collect garbage.
	if c.Samples[metric.Heap] != nil {
		return Go
	}
	return ""
}

// OwnHeapFlag returns the flag on the main program's command line that overrides a heap limit given by variable, or "".
func OwnHeapFlag(c result.Container) string {
	runtime := Identify(c)
	for _, p := range ByWeight(c) {
		if flag := HeapFlag(p.Flags); flag != "" && Of(p) == runtime {
			return flag
		}
	}
	return ""
}

var heapFlag = regexp.MustCompile(`^(-X?mx|-XX:MaxHeapSize=|--?max[-_]old[-_]space[-_]size([-_]percentage)?=)`)

// HeapFlag returns the last of a runtime's flags that sets the heap limit, which is the one that counts, or "".
func HeapFlag(flags []string) string {
	for _, flag := range slices.Backward(flags) {
		if heapFlag.MatchString(flag) {
			return flag
		}
	}
	return ""
}

// The JVM also throws OutOfMemoryError for threads, metaspace and direct buffers, which a larger heap does not cure.
var heapExhausted = regexp.MustCompile(
	`java\.lang\.OutOfMemoryError: (Java heap space|GC overhead limit exceeded)` +
		`|java\.lang\.OutOfMemoryError thrown from the UncaughtExceptionHandler` +
		`|Too small maximum heap|JavaScript heap out of memory|Fatal (javascript OOM|JavaScript out of memory)` +
		`|(?m:^([\w.]+\._Array)?MemoryError\b)`)

// HeapExhausted reports whether a program's output says that its runtime ran out of heap. That is no OOM kill, so the
// kernel does not count it.
func HeapExhausted(output string) bool { return heapExhausted.MatchString(output) }
