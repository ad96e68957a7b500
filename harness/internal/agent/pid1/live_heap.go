//go:build linux

package main

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// This file makes runtimes print their live heap, which package observe reads from their output.

const (
	nodeScriptPath = "/dev/shm/.cgrouplab-live-heap.cjs"
	nodeScript     = `require('v8').setFlagsFromString('--expose-gc');
const collect = require('vm').runInNewContext('gc');
setInterval(() => {
  collect();
  const {heapUsed, external} = process.memoryUsage();
  const thread = process.pid + '.' + require('worker_threads').threadId;
  try { require('fs').writeSync(2, 'cgrouplab live heap ' + thread + ' ' + (heapUsed + external) + '\n'); } catch {}
}, 1000).unref();
`
	// On SIGQUIT, a JVM with this flag collects its garbage and prints the size of what is left.
	histogramFlag = "-XX:+PrintClassHistogram"
	// A JVM keeps an unused soft reference for a second for each free MiB of heap, and so would free its caches in the
	// middle of a long load. They cannot make a heap run out, so this flag has them freed a hundred times sooner.
	softReferenceFlag = "-XX:SoftRefLRUPolicyMSPerMB=10"
	// histogramInterval is the time between two such signals.
	histogramInterval = 2 * time.Second
)

// prepareToTrackGrowth returns the workload's variables with what its runtime needs.
func prepareToTrackGrowth(env []string) []string {
	// Huge pages would make memory grow in steps of 2 MiB, between which a leak looks level. Children inherit this.
	const setTHPDisable = 41
	_, _, _ = syscall.RawSyscall6(syscall.SYS_PRCTL, setTHPDisable, 1, 0, 0, 0, 0)
	add := func(name, flag string) {
		env = slices.DeleteFunc(env, func(v string) bool { return strings.HasPrefix(v, name+"=") })
		env = append(env, name+"="+strings.TrimSpace(os.Getenv(name)+" "+flag))
	}
	add("JAVA_TOOL_OPTIONS", histogramFlag+" "+softReferenceFlag)
	if os.WriteFile(nodeScriptPath, []byte(nodeScript), 0o644) == nil {
		add("NODE_OPTIONS", "--require="+nodeScriptPath)
	}
	return env
}

// askForHistogram signals a process if it is a JVM that handles SIGQUIT. One that has only just started would die.
func (s *processScanner) askForHistogram(pid []byte) {
	if string(s.readStart(pid, "comm")) != "java\n" {
		return
	}
	_, rest, _ := bytes.Cut(s.readStart(pid, "status"), []byte("SigCgt:\t"))
	mask, _, _ := bytes.Cut(rest, []byte("\n"))
	caught, _ := strconv.ParseUint(string(mask), 16, 64)
	if number, err := strconv.Atoi(string(pid)); err == nil && caught&(1<<(syscall.SIGQUIT-1)) != 0 {
		_ = syscall.Kill(number, syscall.SIGQUIT) // without a histogram, its live heap is not measured
	}
}
