//go:build linux

// Node reads a Kubernetes node from inside its VM: the cgroups and the output
// of its pods, its memory, and the kernel's OOM kills. Pods run as they would
// anywhere, with no agent in them.
package main

import (
	"encoding/json"
	"errors"
	"log"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/nodestats"
	"github.com/cgrouplab/cgrouplab/internal/owncgroup"
)

func main() {
	runtime.GOMAXPROCS(1)
	own, err := owncgroup.Find()
	kernelLog, openErr := syscall.Open("/dev/kmsg", syscall.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err := errors.Join(err, openErr); err != nil {
		log.Fatal(err)
	}
	known := containers{}
	for in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); ; {
		var request nodestats.Request
		if in.Decode(&request) != nil {
			return
		}
		// Kills come last, so that none is missing for a container seen to have ended.
		response := nodestats.Response{Cgroup: own.Version(), Containers: known.collect(request.Files)}
		readKills(kernelLog, &response)
		measureMemory(&response)
		if out.Encode(response) != nil {
			return
		}
	}
}

// measureMemory takes the working set of the root cgroup as cAdvisor does.
func measureMemory(a *nodestats.Response) {
	meminfo := read("/proc/meminfo")
	a.Capacity, a.Free = keyed(meminfo, "MemTotal:")<<10, keyed(meminfo, "MemFree:")<<10
	var working int64
	if a.Cgroup == "v2" {
		stat := read("/sys/fs/cgroup/memory.stat")
		working = keyed(stat, "anon") + keyed(stat, "file") - keyed(stat, "inactive_file")
	} else {
		working = keyed("usage "+read("/sys/fs/cgroup/memory/memory.usage_in_bytes"),
			"usage") - keyed(read("/sys/fs/cgroup/memory/memory.stat"), "total_inactive_file")
	}
	a.Available = a.Capacity - max(working, 0)
}

func keyed(text, key string) int64 {
	_, rest, _ := strings.Cut("\n"+text, "\n"+key+" ")
	line, _, _ := strings.Cut(rest, "\n")
	n, _ := strconv.ParseInt(strings.Trim(line, " kB"), 10, 64) // every kernel has these keys
	return n
}

// read returns a file's text, or "" if the file has gone with its container.
func read(name string) string {
	data, _ := os.ReadFile(name)
	return string(data)
}

// These match what dump_oom_victim and __oom_kill_process print; see mm/oom_kill.c.
var (
	killLine   = regexp.MustCompile(`oom-kill:.*task_memcg=([^,]+),`)
	victimLine = regexp.MustCompile(`(?:oom-kill:.*,pid=|: Killed process )(\d+)`)
)

// readKills reads the kernel's log to its end, a record at a time.
func readKills(kernelLog int, response *nodestats.Response) {
	record := make([]byte, 8<<10)
	for {
		n, err := syscall.Read(kernelLog, record)
		if errors.Is(err, syscall.EPIPE) { // older records were overwritten
			continue
		}
		if err != nil {
			return
		}
		if m := killLine.FindSubmatch(record[:n]); m != nil {
			response.Kills = append(response.Kills, string(m[1]))
		}
		if m := victimLine.FindSubmatch(record[:n]); m != nil {
			pid, _ := strconv.Atoi(string(m[1])) // the pattern takes only digits
			response.Victims = append(response.Victims, pid)
		}
	}
}
