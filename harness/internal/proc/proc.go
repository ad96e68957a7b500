// Package proc runs the external programs that the harness depends on, captures their output, and ensures that they do
// not outlive the harness.
package proc

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// sessionVariable is the environment variable that marks a session's processes and their descendants.
const sessionVariable = "CGROUPLAB_SESSION="

// tailLines is how much of a failed program's output an error shows.
const tailLines = 20

// Find returns the path of a program, looking in the sbin directories too,
// which are often not on a user's PATH.
func Find(name string) (string, bool) {
	for _, candidate := range []string{name, "/usr/sbin/" + name, "/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, true
		}
	}
	return "", false
}

// Command returns a command that gets SIGTERM, along with its children, when
// ctx ends, and ends with the harness.
func Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 15 * time.Second
	endWithParent(cmd.SysProcAttr)
	return cmd
}

// An Error is the failure of a command.
type Error struct {
	Program string
	Err     error
	// Stderr holds the last lines that the command wrote to standard error.
	Stderr string
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v\n%s", e.Program, e.Err, e.Stderr) }
func (e *Error) Unwrap() error { return e.Err }

// Output runs a command and returns its output. Its error is an *Error.
func Output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return "", &Error{Program: filepath.Base(cmd.Path), Err: err, Stderr: Tail(stderr.String())}
	}
	return strings.TrimSpace(stdout.String()), nil
}

// Tail returns the last lines of a program's output, indented.
func Tail(output string) string {
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(output, "\r", "")), "\n")
	return "    " + strings.Join(lines[max(0, len(lines)-tailLines):], "\n    ")
}

// A Daemon is a program that runs until it is stopped.
type Daemon struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

// Options say which session a daemon belongs to.
type Options struct {
	Session string
	Log     string // the file for its output
	// Keep lets it outlive the harness, until KillSession.
	Keep bool
}

// Start starts a daemon in a process group of its own, so that Ctrl-C reaches
// only the harness, which may need the daemon to clean up.
func Start(cmd *exec.Cmd, options Options) (*Daemon, error) {
	log, err := os.OpenFile(options.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = append(cmd.Environ(), sessionVariable+options.Session)
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setpgid = true
	if !options.Keep {
		endWithParent(cmd.SysProcAttr)
	}

	d := &Daemon{cmd: cmd, log: options.Log, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		defer close(d.done)
		runtime.LockOSThread() // Linux ties the child to the thread that forked it
		err := cmd.Start()
		started <- err
		if err == nil {
			if !options.Keep {
				defer killWithParent(cmd.Process.Pid)()
			}
			_ = cmd.Wait() // Failure reports how it ended
		}
	}()
	return d, <-started
}

// Done is closed when the daemon has ended.
func (d *Daemon) Done() <-chan struct{} { return d.done }

// CPUTime returns what the daemon has used so far, or 0 without /proc.
func (d *Daemon) CPUTime() (used time.Duration) {
	const tick = 10 * time.Millisecond
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", d.cmd.Process.Pid))
	// utime and stime are the 12th and 13th fields after the name; see proc_pid_stat(5).
	if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 12 {
		for _, field := range fields[11:13] {
			ticks, _ := strconv.Atoi(string(field)) // the kernel wrote it
			used += time.Duration(ticks) * tick
		}
	}
	return used
}

// Stop asks the daemon to end, and kills it if it has not after grace.
func (d *Daemon) Stop(grace time.Duration) {
	_ = d.cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
	select {
	case <-d.done:
	case <-time.After(grace):
		_ = d.cmd.Process.Kill()
		<-d.done
	}
}

// Failure returns an error that ends with the last lines of the daemon's output.
func (d *Daemon) Failure(what string) error {
	const enough = 16 << 10
	var end []byte
	if log, err := os.Open(d.log); err == nil {
		defer log.Close()
		_, _ = log.Seek(-enough, io.SeekEnd) // fails if the log is shorter, and is then read whole
		end, _ = io.ReadAll(log)
	}
	if len(bytes.TrimSpace(end)) == 0 {
		return fmt.Errorf("%s, and printed nothing", what)
	}
	return fmt.Errorf("%s; its output ends:\n%s", what, Tail(string(end)))
}

// WaitReady calls ready until it succeeds, the daemon ends or the time is up.
func (d *Daemon) WaitReady(
	ctx context.Context, name string, timeout time.Duration, ready func(context.Context) error,
) error {
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for ready(bounded) != nil {
		select {
		case <-d.done:
			return d.Failure(fmt.Sprintf("%s ended while starting (%v)", name, d.cmd.ProcessState))
		case <-bounded.Done():
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return d.Failure(fmt.Sprintf("%s was not ready after %v", name, timeout))
		case <-time.After(15 * time.Millisecond):
		}
	}
	return nil
}
