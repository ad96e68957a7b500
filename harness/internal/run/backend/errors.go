package backend

import (
	"errors"

	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// ErrTimeout is the cause of a step's error when its own timeout, or its case's, ran out.
var ErrTimeout = errors.New("timeout")

// A SkipError says why a host cannot run a case. The case is then skipped.
type SkipError string

func (e SkipError) Error() string { return string(e) }

// A RejectedError holds the message with which an engine, the kernel or the Kubernetes API rejected a setting.
type RejectedError string

func (e RejectedError) Error() string { return string(e) }

// ActionResult returns the result of a step that has no output, given its error. A rejection is a result in which ok
// is false. Any other error is returned.
func ActionResult(err error) (observe.StepResult, error) {
	if rejected, ok := errors.AsType[RejectedError](err); ok {
		return observe.NewStepResult(false, string(rejected)), nil
	}
	return observe.NewStepResult(true, ""), err
}
