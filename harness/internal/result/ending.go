package result

import (
	"cmp"
	"fmt"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// ExitKilled is the exit code of a process that SIGKILL ended. A program can also choose it.
const ExitKilled = 128 + 9

// IsNotRunCode reports whether an exit code is one that shells give for a command that cannot be run, or is not found.
func IsNotRunCode(code metric.Value) bool { return code == metric.Num(126) || code == metric.Num(127) }

// An Exit is the evidence of how a container's main process ended, from whichever sources a backend has.
type Exit struct {
	Code int
	// Signal is the signal that ended the process, or 0 if it exited by itself. It is absent without a wait status.
	Signal metric.Value
	// OOMKills is the number of the container's processes that the OOM killer ended. It is absent if unknown.
	OOMKills metric.Value
	// OOMVictim says whether the main process was one of them. It is absent if unknown.
	OOMVictim metric.Value
	// TimedOut and Forced say that cgrouplab sent SIGKILL: at the case's timeout, or because a stop took too long.
	TimedOut, Forced bool
}

// Outcome names the ending, for every backend. It returns "" if the evidence allows more than one name.
func (e Exit) Outcome() string {
	sigkill := e.Code == ExitKilled && e.Signal != metric.Num(0)
	oomKills := e.OOMKills.Float() > 0
	switch {
	case sigkill && e.TimedOut:
		return metric.OutcomeTimedOut
	case sigkill && e.Forced && !oomKills:
		return metric.OutcomeKilled
	case sigkill && !e.Forced && oomKills && e.OOMVictim.True():
		return metric.OutcomeOOMKilled
	case sigkill && !e.Forced && (e.OOMKills.IsZero() || oomKills && e.OOMVictim.IsZero()):
		return ""
	case oomKills:
		return metric.OutcomeChildOOMKilled
	case e.Signal.Float() > 0:
		return metric.OutcomeKilled
	case e.Signal.IsZero() && (e.Code > 128 || e.OOMKills.IsZero()):
		return "" // a code above 128 may be a signal's or the program's own, and any code may hide a child's kill
	case e.Code != 0:
		return metric.OutcomeFailed
	}
	return metric.OutcomeCompleted
}

// An Ending is the end of one start of a container, or the refusal to start it.
type Ending struct {
	// Outcome is "" if it is not known.
	Outcome  string
	ExitCode metric.Value
	// Refusal is the engine's or the kernel's message, for a container that was refused.
	Refusal string
	// At is the time on the case's clock.
	At time.Duration
	// Intended says that a step, or the cluster on a step's behalf, asked the container to stop.
	Intended bool
}

// Abnormal reports whether the container is known to have done anything but complete.
func (e Ending) Abnormal() bool {
	return e.Outcome != metric.OutcomeCompleted && (e.Outcome != "" || e.ExitCode.Float() != 0)
}

// Unexpected reports whether the ending is abnormal, and the case did not cause it on purpose.
func (e Ending) Unexpected() bool { return e.Abnormal() && !e.Intended }

// HidesOOMKill reports whether the container exited with 0 although it had lost a process to the OOM killer.
func (e Ending) HidesOOMKill() bool {
	return e.Outcome == metric.OutcomeChildOOMKilled && e.ExitCode.Float() == 0
}

// String describes the ending, as in "oom-killed, exit code 137".
func (e Ending) String() string {
	switch {
	case e.Outcome == metric.OutcomeRefused:
		return "refused: " + e.Refusal
	case e.ExitCode.IsZero():
		return "cause unknown"
	}
	return fmt.Sprintf("%s, exit code %s", cmp.Or(e.Outcome, "cause unknown"), e.ExitCode)
}
