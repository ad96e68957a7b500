package run

import (
	"strconv"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// expectReading returns the token for a Read request, and a channel that is
// closed when its reading has come.
func (w *watch) expectReading() (token int64, answered <-chan struct{}) {
	w.locked(func() {
		w.token++
		w.answered = make(chan struct{})
		token, answered = w.token, w.answered
	})
	return token, answered
}

// answer takes in the token of a reading, which is empty unless one was asked for.
func (w *watch) answer(token string) {
	w.stalled = false
	if w.answered != nil && token == strconv.FormatInt(w.token, 10) {
		close(w.answered)
		w.answered = nil
	}
}

// stale reports whether a value that can move was last measured before a time.
// What an ended container's cgroup came to is final, but it has no gauges, and
// its workload says nothing more. Readings get slack, as they come at intervals.
func (w *watch) stale(name string, since, slack time.Duration) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if stale, reported := w.output.stale(name, since); reported {
		return stale
	}
	o, ofCgroup := metric.Find(name, metric.CgroupMetrics)
	switch {
	case w.gauge.last.phase == agent.PhaseAfter:
		return o.Type == metric.Gauge && w.offset+w.gauge.alive.at < since
	case ofCgroup || strings.HasPrefix(name, "file("):
		return w.offset+w.gauge.last.at < since && w.clock.Now()-since > slack
	}
	return false
}

// A process is one that an exec step started.
type process struct {
	ended   chan struct{}
	status  *agent.Status
	scanner *scanner
	text    Printout
}

func (w *watch) expectExec() *process {
	p := &process{ended: make(chan struct{})}
	w.locked(func() {
		p.scanner = w.output.newScanner(p.text.write)
		p.scanner.fromExec = true
		w.second = p
	})
	return p
}

// finishExec returns what the second process did. It is ok if it exited with 0.
func (w *watch) finishExec() (deed Deed) {
	w.locked(func() {
		p := w.second
		p.scanner.close()
		deed, w.second = p.text.Deed(p.status != nil && *p.status == 0), nil
		deed.notFound = p.status != nil && p.status.ExitCode() == 127
	})
	return deed
}

func (p *process) write(data []byte) {
	if p != nil && p.status == nil {
		p.scanner.write(data)
	}
}

func (p *process) end(data []byte) error {
	if p == nil || p.status != nil {
		return nil
	}
	status, err := agent.ParseStatus(data)
	p.status = &status
	close(p.ended)
	return err
}
