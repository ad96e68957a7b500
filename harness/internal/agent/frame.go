// Package agent defines the protocol between the harness and the agent, which runs as PID 1 in a container. The agent
// is in pid1. The other directories hold the other programs that the harness runs in containers and VMs.
//
// The agent writes only frames to its standard output. The workload's output travels inside frames, so it cannot be
// mistaken for one. A frame is a line of text, so it can pass through a log as well as a pipe:
//
//	KIND MICROSECONDS NAME BASE64
//
// The harness writes requests to the agent's standard input in the same form.
package agent

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Path is the agent's path in a container, and Dir is its directory.
const (
	Dir  = "/.cgrouplab"
	Path = Dir + "/agent"
)

// Pids is how many tasks the agent's threads may add to a container's count.
const Pids = 7

// OpenFiles is how many files the agent may need to have open.
const OpenFiles = 128

// HostCPU is the one name among the files to read that is no cgroup file. It
// stands for the first line of /proc/stat.
const HostCPU = "host.cpu"

// A Kind says what a frame means.
type Kind byte

// Frames from the agent.
const (
	Info        Kind = 'F' // Name is one of the Fact constants
	File        Kind = 'f' // the cgroup file Name has changed to Data
	FileRemoved Kind = 'g' // the cgroup file Name can no longer be read
	Sample      Kind = 'r' // all files have been read; Name is a Phase, and Data echoes a Read request's
	Output      Kind = 'o' // the workload wrote Data to Name, "stdout" or "stderr"
	Exit        Kind = 'x' // the workload ended; Name is a Cause, and Data a wait status
	ExecOutput  Kind = 'p' // the process of an Exec request wrote Data
	ExecExit    Kind = 'e' // that process ended; Data is a wait status
	Process     Kind = 'P' // part of a scan of the processes; Name is one of the Process constants
	Descriptors Kind = 'd' // Data is how many files and sockets the workload's processes have open
	Failure     Kind = '!' // the agent could not do as asked; Data says why
)

// Requests from the harness.
const (
	Start          Kind = 'B' // start the workload, which -gate held back
	Read           Kind = 'R' // take a sample now
	Stop           Kind = 'S' // send -stop-signal, and SIGKILL after -stop-timeout
	Exec           Kind = 'E' // start a second process; Data is its arguments, as from JoinArgs
	Dial           Kind = 'D' // in a VM, connect the stream to the socket or TCP address Data
	ReverseForward Kind = 'O' // in a VM, listen at the TCP address Data, and open a stream for each connection
)

// The facts that the agent sends before its first sample.
const (
	InfoVersion     = "version"
	InfoNamespace   = "cgroupns"
	InfoCgroupLine  = "cgroup_line"
	InfoMountRoot   = "mount_root"
	InfoOOMScoreAdj = "oom_score_adj"
	InfoShmSize     = "shm_size"
	InfoNofile      = "nofile"
	InfoNofileHard  = "nofile_hard"
)

// The parts of a scan of the processes. Each process ends with its stat. The parts before that are sent only if its
// executable or its arguments are new, and a long list takes several frames.
const (
	ProcessExe     = "exe" // the executable's path, or nothing if the kernel hides it
	ProcessIsGo    = "go"  // sent only for a Go binary
	ProcessCmdline = "cmdline"
	ProcessEnviron = "environ"
	ProcessPollers = "pollers" // the number of its epoll descriptors, sent in each scan, and only for Node
	ProcessStat    = "stat"
	ProcessScanEnd = "end"
)

// The phases of a workload's life in which a sample may be taken.
const (
	PhaseBefore = "before"
	PhaseAlive  = "alive"
	PhaseDying  = "dying" // killed or exiting, and not yet reaped
	PhaseAfter  = "after"
)

// These are the ways in which the agent can cause a workload's end.
const (
	CauseNone    = "-"
	CauseTimeout = "timeout"
	CauseForced  = "forced" // it outlived -stop-timeout
)

// A Frame is one message in either direction.
type Frame struct {
	Kind Kind
	At   time.Duration // since the agent started
	Name string
	Data []byte
}

// Append adds the frame's line to buf. It allocates only if buf is too small.
func (f Frame) Append(buf []byte) []byte {
	buf = append(buf, byte(f.Kind), ' ')
	buf = strconv.AppendInt(buf, f.At.Microseconds(), 10)
	buf = append(buf, ' ')
	buf = append(buf, f.Name...)
	buf = append(buf, ' ')
	buf = base64.StdEncoding.AppendEncode(buf, f.Data)
	return append(buf, '\n')
}

// JoinArgs returns the data of an Exec request.
func JoinArgs(args []string) []byte { return []byte(strings.Join(args, "\x00")) }

// Args returns the arguments in an Exec request.
func (f Frame) Args() []string { return strings.Split(string(f.Data), "\x00") }

// Receive reads one frame from a stream.
func Receive(r *bufio.Reader) (Frame, error) {
	line, err := r.ReadBytes('\n')
	if err != nil {
		return Frame{}, err
	}
	return Parse(line[:len(line)-1])
}

// Parse reads the line of one frame, without its newline.
func Parse(line []byte) (Frame, error) {
	fields := bytes.Split(line, []byte{' '})
	if len(fields) == 4 && len(fields[0]) == 1 {
		at, atErr := strconv.ParseUint(string(fields[1]), 10, 48)
		data, dataErr := base64.StdEncoding.AppendDecode(nil, fields[3])
		if atErr == nil && dataErr == nil {
			return Frame{Kind(line[0]), time.Duration(at) * time.Microsecond, string(fields[2]), data}, nil
		}
	}
	return Frame{}, fmt.Errorf("not a frame: %.80q", line)
}
