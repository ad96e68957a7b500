package runtimes

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// maxPrograms bounds the programs of a record. Past it, a new one replaces the one that was seen most briefly.
const maxPrograms = 64

// A Recorder turns the agent's Process frames into programs. The zero value is ready for use.
type Recorder struct {
	// pending is the description that the next stat frame belongs to, or nil if that process has not changed.
	pending *description
	// pollers is the number of epoll descriptors of the process that the next stat frame belongs to.
	pollers int
	// previous and current hold the processes of the last scan and of the one in progress, by id.
	previous, current map[int]process
	programs          []*history
}

// A description is what the agent read of a process that is new, or that has changed its executable or arguments.
type description struct {
	exe              string
	isGo             bool
	cmdline, environ []byte
}

type process struct {
	// program has no counts, so it is equal for all the processes of one program.
	program result.Program
	stat    stat
	cmdline string
	// workerThreads is known only for Node.
	workerThreads int
}

// Node 18, 22 and 24 have this many event loops of their own, and each worker thread has another.
const nodePollers = 3

type history struct {
	result.Program
	key       string
	firstSeen time.Duration
}

// Add takes in one Process frame.
func (r *Recorder) Add(f agent.Frame) {
	switch {
	case f.Name == agent.ProcessExe:
		r.pending = &description{exe: strings.TrimSuffix(string(f.Data), " (deleted)")}
	case f.Name == agent.ProcessStat:
		if s, ok := parseStat(string(f.Data)); ok {
			r.addProcess(s)
		}
		r.pending, r.pollers = nil, 0
	case f.Name == agent.ProcessPollers:
		r.pollers, _ = strconv.Atoi(string(f.Data)) // the agent writes only a number
	case f.Name == agent.ProcessScanEnd:
		r.endScan(f.At)
	case r.pending == nil:
	case f.Name == agent.ProcessIsGo:
		r.pending.isGo = true
	case f.Name == agent.ProcessCmdline:
		r.pending.cmdline = append(r.pending.cmdline, f.Data...)
	case f.Name == agent.ProcessEnviron:
		r.pending.environ = append(r.pending.environ, f.Data...)
	}
}

// Programs returns the programs in the order in which they were first seen.
func (r *Recorder) Programs() []result.Program {
	var programs []result.Program
	for _, h := range r.programs {
		programs = append(programs, h.Program)
	}
	return programs
}

func (r *Recorder) addProcess(s stat) {
	before, known := r.previous[s.pid]
	program, cmdline := before.program, before.cmdline
	if r.pending != nil {
		program, cmdline = r.pending.program(s.comm), string(r.pending.cmdline)
		// A process that has only set a title is still what it was or, if it is new, what its parent is.
		origin := before.program
		if !known {
			origin = r.current[s.parent].program
		}
		if r.pending.hasNoArgs() && (program.Path == origin.Path || program.Hidden && known && origin.Hidden) {
			program = origin
		}
	}
	if program.Name == "" {
		return
	}
	if r.current == nil {
		r.current = map[int]process{}
	}
	r.current[s.pid] = process{program, s, cmdline, max(r.pollers-nodePollers, 0)}
}

func (r *Recorder) endScan(at time.Duration) {
	r.previous, r.current = r.current, nil
	for _, h := range r.programs {
		h.Running = false
	}
	type siblings struct {
		parent  int
		cmdline string
	}
	rss, workers, workerThreads := map[*history]int64{}, map[siblings]int{}, map[*history]int{}
	for _, p := range byID(r.previous) {
		h := r.historyOf(p.program, at)
		if !h.Running {
			h.Running, h.Processes, h.Threads, h.Workers = true, 0, 0, 0
		}
		rss[h] += p.stat.rss
		group := siblings{p.stat.parent, p.cmdline}
		workers[group]++
		h.Workers = max(h.Workers, workers[group])
		workerThreads[h] += p.workerThreads
		h.WorkerThreads = max(h.WorkerThreads, workerThreads[h])
		h.Processes++
		h.Threads += p.stat.threads
		h.RSSPeak = max(h.RSSPeak, rss[h])
		h.SeenMS = max(h.SeenMS, (at - h.firstSeen).Milliseconds())
	}
}

func byID(processes map[int]process) []process {
	return slices.SortedFunc(maps.Values(processes), func(a, b process) int { return a.stat.pid - b.stat.pid })
}

func (r *Recorder) historyOf(program result.Program, now time.Duration) *history {
	key := fmt.Sprint(program)
	if i := slices.IndexFunc(r.programs, func(h *history) bool { return h.key == key }); i >= 0 {
		return r.programs[i]
	}
	if len(r.programs) == maxPrograms {
		briefest := slices.MinFunc(r.programs, func(a, b *history) int { return cmp.Compare(a.SeenMS, b.SeenMS) })
		r.programs = slices.DeleteFunc(r.programs, func(h *history) bool { return h == briefest })
	}
	h := &history{Program: program, key: key, firstSeen: now}
	r.programs = append(r.programs, h)
	return h
}

func splitList(list []byte) []string {
	return strings.Split(strings.TrimRight(string(list), "\x00"), "\x00")
}

// hasNoArgs reports whether the command line is one word, as it is once a title has been written over it.
func (d *description) hasNoArgs() bool { return len(splitList(d.cmdline)) == 1 }

// program returns what a record keeps of a process, given the kernel's short name for it.
func (d *description) program(comm string) result.Program {
	args := splitList(d.cmdline)
	p := result.Program{Name: path.Base(d.exe), Path: d.exe, Go: d.isGo, Hidden: d.exe == ""}
	if p.Hidden {
		p.Name = comm
		// A title may say anything, so the first argument is kept only if it names a runtime.
		if named := (result.Program{Name: path.Base(args[0])}); Of(named) != "" {
			p.Name, p.Path = named.Name, args[0]
		}
	}
	// Several programs can be links to one executable, as redis-server is to redis-check-rdb.
	if command, _, _ := strings.Cut(args[0], " "); Of(p) == "" && path.Base(command) == comm {
		p.Name = comm
	}
	runtime := Of(p)
	flags, script := runtime.SizingFlags(args[1:])
	if manager := cmp.Or(packageManager(script), packageManager(args[0])); runtime == tuning.Node && manager != "" {
		p.Name = manager
		return p
	}
	p.Flags, p.Script = flags, script
	if tuning.IsShell(p.Name) {
		p.ShellText, p.Script = tuning.ShellArgs(args[1:])
	}
	for _, variable := range splitList(d.environ) {
		name, value, _ := strings.Cut(variable, "=")
		if value = runtime.SizingValue(name, value); value == "" {
			continue
		}
		if p.Env == nil {
			p.Env = map[string]string{}
		}
		p.Env[name] = value
	}
	// With no arguments and no input, an interpreter would end at once. A server's title has spaces in it.
	isInterpreter := runtime == tuning.JVM || runtime == tuning.Node || runtime == tuning.Python
	p.Retitled = d.hasNoArgs() && (isInterpreter || runtime != "" && strings.Contains(args[0], " "))
	return p
}

// A stat holds fields of /proc/PID/stat; see proc_pid_stat(5).
type stat struct {
	pid, parent, threads int
	comm                 string
	rss                  int64
}

// parseStat returns false for a process that ended before it was read.
func parseStat(text string) (stat, bool) {
	// The fields' numbers in the manual page, and the size of a page on all but a few arm64 kernels.
	const stateField, parentField, threadsField, rssField, pageSize = 3, 4, 20, 24, 4096
	pid, rest, _ := strings.Cut(text, " (")
	end := strings.LastIndexByte(rest, ')')
	fields := strings.Fields(rest[end+1:])
	if end < 0 || len(fields) <= rssField-stateField {
		return stat{}, false
	}
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // the kernel writes only numbers there
		return n
	}
	return stat{
		pid: number(pid), comm: rest[:end], parent: number(fields[parentField-stateField]),
		threads: number(fields[threadsField-stateField]), rss: int64(number(fields[rssField-stateField])) * pageSize,
	}, true
}
