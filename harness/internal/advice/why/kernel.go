package why

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// A KernelLog holds the OOM kills that a kernel has reported. The zero KernelLog has none, and rules out none.
type KernelLog struct {
	// kills holds each kill under the ID of every container and pod in the path of its victim's cgroup.
	kills map[string][]oomKill
	// unplaced holds the time of each kill whose cgroup is not named. The kernel reports that for at most ten kills in
	// five seconds.
	unplaced []time.Time
	// machineWide holds those of them for which the whole machine was out of memory.
	machineWide []time.Time
	// spans holds the times that it covers, for each machine. Lines without a time of day cover none.
	spans []span
	// isMerged says that it was made of several files.
	isMerged bool
	// isRead says that there is a log at all.
	isRead bool
}

// An oomKill is one report of the OOM killer; see mm/oom_kill.c.
type oomKill struct {
	at      time.Time
	process string
	pid     int
	// size is the victim's resident memory, and limit is that of the cgroup limitOf, which is "" for the whole machine.
	size, limit     int64
	cgroup, limitOf string
	// group is the cgroup whose every process died with the victim, under memory.oom.group.
	group string
	// pids lists the processes that the kernel chose from, the oldest first.
	pids []int
}

var (
	reportStart = regexp.MustCompile(` invoked oom-killer: `)
	// At a cgroup's limit, the kernel says "Memory cgroup out of memory".
	machineWideKill = regexp.MustCompile(`Out of memory.*: Kill`)
	limitLine       = regexp.MustCompile(`\bmemory: usage \d+kB, limit (\d+)kB`)
	taskLine        = regexp.MustCompile(`\[ *(\d+)\] +\d+ +\d+ +\d+ +\d+ `)
	summaryLine     = regexp.MustCompile(
		`oom-kill:constraint=.*?(?:,oom_memcg=(.*)|,global_oom),task_memcg=(.*),task=.*,pid= *(\d+)`)
	// Before Linux 5.0, only a cgroup's own OOM names the victim's cgroup.
	oldSummaryLine = regexp.MustCompile(`Task in (.*) killed as a result of limit of (.*)`)
	victimLine     = regexp.MustCompile(`Killed process (\d+) \((.*)\),?(?: UID \d+,)? total-vm:\d+kB, ` +
		`anon-rss:(\d+)kB, file-rss:(\d+)kB(?:, shmem-rss:(\d+)kB)?`)
	groupLine = regexp.MustCompile(`Tasks in (.*) are going to be killed due to memory.oom.group`)
	// An ID is a container's, or a pod's UID, in which systemd has underscores for dashes.
	idInPath = regexp.MustCompile(`[\da-f]{64}|[\da-f]{8}(?:[-_][\da-f]{4}){3}[-_][\da-f]{12}`)
)

// A kernelLine is a message, and its time of day if that is known.
type kernelLine struct {
	at   time.Time
	text string
}

func newKernelLog(lines []kernelLine) *KernelLog {
	log := &KernelLog{kills: map[string][]oomKill{}, isRead: true}
	var kills []oomKill
	var report oomKill
	inGroup := false
	for _, line := range lines {
		log.cover(line)
		if reportStart.MatchString(line.text) {
			report, inGroup = oomKill{}, false
		}
		if machineWideKill.MatchString(line.text) && report.cgroup == "" {
			log.machineWide = append(log.machineWide, line.at)
		}
		switch isComplete := report.read(line); {
		case isComplete && report.cgroup != "":
			kills, report, inGroup = append(kills, report), oomKill{}, false
		case isComplete && !inGroup:
			log.unplaced, report = append(log.unplaced, line.at), oomKill{}
		}
		if m := groupLine.FindStringSubmatch(line.text); m != nil && kills != nil &&
			strings.HasPrefix(kills[len(kills)-1].cgroup, m[1]) {
			kills[len(kills)-1].group, inGroup = m[1], true
		}
	}
	for _, kill := range kills {
		// podman's monitor has a cgroup with the ID of its container.
		if !strings.Contains(path.Base(kill.cgroup), "conmon") {
			for _, id := range idsIn(kill.cgroup) {
				log.kills[id] = append(log.kills[id], kill)
			}
		}
	}
	return log
}

// read takes what a line says of the kill, and reports whether that is the line which names the victim.
func (k *oomKill) read(line kernelLine) (isComplete bool) {
	number := func(digits string) int64 {
		n, _ := strconv.ParseInt(digits, 10, 53) // a part that is left out counts as 0
		return n
	}
	if m := taskLine.FindStringSubmatch(line.text); m != nil {
		k.pids = append(k.pids, int(number(m[1])))
	} else if m := limitLine.FindStringSubmatch(line.text); m != nil {
		k.limit = number(m[1]) << 10
	} else if m := summaryLine.FindStringSubmatch(line.text); m != nil {
		k.limitOf, k.cgroup, k.pid = m[1], m[2], int(number(m[3]))
	} else if m := oldSummaryLine.FindStringSubmatch(line.text); m != nil {
		k.cgroup, k.limitOf = m[1], m[2]
	} else if m := victimLine.FindStringSubmatch(line.text); m != nil {
		if k.pid != 0 && k.pid != int(number(m[1])) {
			*k = oomKill{} // lines have been lost, and those so far are of another kill
		}
		k.at, k.pid, k.process = line.at, int(number(m[1])), m[2]
		k.size = (number(m[3]) + number(m[4]) + number(m[5])) << 10
		return true
	}
	return false
}

func idsIn(cgroup string) []string {
	ids := idInPath.FindAllString(cgroup, -1)
	for i, id := range ids {
		ids[i] = strings.ReplaceAll(id, "_", "-")
	}
	return slices.Compact(ids)
}

// isCgroupOf reports whether a cgroup is that of a container or a pod itself, and not one above it or inside it.
func isCgroupOf(cgroup, id string) bool {
	cgroup = strings.TrimSuffix(cgroup, "/container") // where crun puts the processes
	return id != "" && slices.Contains(idsIn(path.Base(cgroup)), id)
}

// endedContainer reports whether the report alone shows that a container's first process died.
func (k oomKill) endedContainer(id string) bool {
	if isCgroupOf(k.group, id) {
		return true
	}
	return isCgroupOf(k.limitOf, id) && len(k.pids) > 0 && k.pid == k.pids[0] && k.pid == slices.Min(k.pids)
}

func (k oomKill) evidence(id string) Evidence {
	limit := "limit"
	if k.limit > 0 {
		limit += " of " + render.Size(k.limit)
	}
	reason := "because the machine was out of memory"
	switch {
	case isCgroupOf(k.limitOf, id):
		reason = "at its cgroup's " + limit
	case k.limitOf != "":
		reason = "at the " + limit + " of the cgroup " + k.limitOf
	}
	text := fmt.Sprintf("OOM-killed process %d (%s), with %s resident, %s", k.pid, k.process, render.Size(k.size),
		reason)
	if k.group != "" {
		text += "; the cgroup's other processes died with it"
	}
	return Evidence{known(k.at), "kernel", text}
}
