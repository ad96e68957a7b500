package observe

import (
	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// An execSession follows the process that an exec step has started.
type execSession struct {
	done    chan struct{}
	status  *agent.Status
	scanner *scanner
	output  OutputBuffer
}

// StartExec prepares for the frames of an exec step. The channel is closed when its process has ended.
func (o *Observer) StartExec() (done <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.exec = &execSession{done: make(chan struct{})}
	o.exec.scanner = o.output.newScanner(o.exec.output.write)
	o.exec.scanner.fromExec = true
	return o.exec.done
}

// FinishExec returns the result of the exec step. It is ok if its process exited with 0.
func (o *Observer) FinishExec() StepResult {
	o.mu.Lock()
	defer o.mu.Unlock()
	e := o.exec
	o.exec = nil
	e.scanner.close()
	r := e.output.StepResult(e.status != nil && *e.status == 0)
	if e.status != nil {
		r.Values[metric.Status] = metric.Num(e.status.ExitCode())
	}
	return r
}

// accepting reports whether frames are still wanted. Late ones may follow a step that has been cancelled.
func (e *execSession) accepting() bool { return e != nil && e.status == nil }

func (e *execSession) write(data []byte) {
	if e.accepting() {
		e.scanner.write(data)
	}
}

func (e *execSession) end(data []byte) error {
	if !e.accepting() {
		return nil
	}
	status, err := agent.ParseStatus(data)
	e.status = &status
	close(e.done)
	return err
}
