package imagecheck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/runtimes"
)

// judgeRuntime compares a runtime's choice with each limit that was set.
func judgeRuntime(p result.Program, chosen choice, limits Limits) []Finding {
	var findings []Finding
	base := Finding{Program: p.Name, Runtime: runtimes.Of(p), Limits: limits}
	if limits.MilliCPUs > 0 {
		findings = append(findings, judgeCPUs(base, p, chosen))
	}
	if limits.Memory > 0 {
		findings = append(findings, judgeHeap(base, p, chosen))
	}
	for i, f := range findings {
		if p.Hidden && f.Verdict == Kept {
			findings[i] = f.with(Unknown, "it changed its user, so the variables that its start-up script set could "+
				"not be read; run the program itself, with --entrypoint")
		}
	}
	return findings
}

func judgeCPUs(f Finding, p result.Program, chosen choice) Finding {
	f.Subject, f.CPUs = CPU, chosen.cpus
	allowed := f.wholeCPUs()
	if f.Runtime == runtimes.Go {
		allowed = max(allowed, model.MinContainerProcs)
	}
	switch {
	case chosen.cpus == 0:
		return f.with(Unknown, chosen.missing)
	case chosen.cpus > allowed:
		return f.missed(fmt.Sprintf("it counts %d CPUs, so it starts threads or workers for more than the limit allows",
			chosen.cpus), cpuFix(p, f.wholeCPUs()))
	case f.wholeCPUs() >= f.HostCPUs:
		return f.with(Unknown, limitTooHigh(f.Limits))
	case chosen.cpus >= f.HostCPUs:
		return f.with(Unknown, fmt.Sprintf("Go chooses at least %d under any limit, and this host has only %d CPUs; "+
			"use a larger host, or cgrouplab check-go", model.MinContainerProcs, f.HostCPUs))
	}
	return f.with(Kept, "")
}

func limitTooHigh(l Limits) string {
	return fmt.Sprintf("the limit rounds up to %d, which is not below this host's count of %d CPUs, so a program that "+
		"ignores it would look the same; lower --cpus, or use a larger host", l.wholeCPUs(), l.HostCPUs)
}

// noContainerSupport is the flag that has a JVM ignore its cgroup.
const noContainerSupport = "-XX:-UseContainerSupport"

// findFlag returns the last of a program's flags that has a prefix, on its command line or in a variable, or "".
func findFlag(p result.Program, prefix string) string {
	for _, flag := range slices.Backward(runtimes.AllFlags(p)) {
		if strings.HasPrefix(flag, prefix) {
			return flag
		}
	}
	return ""
}

func cpuFix(p result.Program, cpus int) string {
	switch runtimes.Of(p) {
	case runtimes.Go:
		return fmt.Sprintf("set GOMAXPROCS=%d; cgrouplab check-go gives the cause", cpus)
	case runtimes.Node:
		// libuv/libuv#4740 and nodejs/node#59200 show from when, and how far, Node reads the limit.
		return fmt.Sprintf("set the number of workers to %d yourself; os.availableParallelism() follows only a limit "+
			"of 1 CPU or more, and only from Node 22.12", cpus)
	case runtimes.Python:
		return fmt.Sprintf("set the number of workers to %d yourself or, from Python 3.13, set PYTHON_CPU_COUNT=%d",
			cpus, cpus)
	}
	if flag := cmp.Or(findFlag(p, "-XX:ActiveProcessorCount="), findFlag(p, noContainerSupport)); flag != "" {
		return "remove " + flag
	}
	return fmt.Sprintf("update the JVM, or add -XX:ActiveProcessorCount=%d to JAVA_TOOL_OPTIONS", cpus)
}

func judgeHeap(f Finding, p result.Program, chosen choice) Finding {
	f.Subject = Memory
	switch {
	case f.Runtime == runtimes.Python:
		return f.with(NotApplicable, "Python has no heap limit")
	case chosen.heap == 0:
		return f.with(Unknown, chosen.missing)
	case chosen.heap == noHeapLimit:
		return f.missed("Go does not read the memory limit, and GOMEMLIMIT gives it none", heapFix(p, f.Memory))
	}
	f.HeapLimit = chosen.heap
	switch {
	case !model.HeapFits(chosen.heap, f.Memory):
		return f.missed("its heap may fill the whole memory limit, or nearly, so the kernel can kill it before it "+
			"collects its garbage", heapFix(p, f.Memory))
	case heapSetting(p) == "" && chosen.heap >= chosen.unlimitedHeap:
		return f.with(Unknown, "its heap fits, but was not seen to be larger without the limit, so it may follow "+
			"this host's memory; lower --memory, or use a larger host")
	}
	return f.with(Kept, "")
}

func heapFix(p result.Program, memory int64) string {
	// These shares of the limit leave room for what each runtime keeps outside its heap.
	const goPercent, jvmPercent, nodePercent = 90, 75, 75
	mebibytes := func(percent int64) int64 { return memory * percent / 100 >> 20 }
	setting, runtime := heapSetting(p), runtimes.Of(p)
	switch {
	case runtime == runtimes.Go:
		return fmt.Sprintf("set GOMEMLIMIT=%dMiB", mebibytes(goPercent))
	case runtime == runtimes.Node && setting != "":
		return fmt.Sprintf("replace %s with --max-old-space-size=%d or less", setting, mebibytes(nodePercent))
	case runtime == runtimes.Node:
		return fmt.Sprintf("add --max-old-space-size=%d to NODE_OPTIONS", mebibytes(nodePercent))
	case setting != "":
		return fmt.Sprintf("replace %s with -XX:MaxRAMPercentage=%d", setting, jvmPercent)
	case findFlag(p, noContainerSupport) != "":
		return "remove " + noContainerSupport
	}
	return fmt.Sprintf("add -Xmx%dm to the JVM's flags", mebibytes(jvmPercent))
}
