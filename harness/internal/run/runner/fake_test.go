package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// A script plays the part of a case's containers. It runs in its own goroutine once the sandbox has started, on the
// fake clock of a synctest bubble.
type script func(s *fakeSandbox)

// A fakeHost is the only host, and its own backend.
type fakeHost struct {
	script script
	// action, if set, gives the result of each action step.
	action func(s *fakeSandbox, step *lab.Step) (observe.StepResult, error)
	// prepareErrs and validateErrs are returned by case name, and for each run in turn.
	prepareErrs  map[string]error
	validateErrs []error
	brokenEngine string
	earlyEnd     backend.EarlyEnd

	mu sync.Mutex
	// started lists each run as CASE, and exclusive whether it had the CPUs to itself.
	started   []string
	exclusive []bool
	open      int
}

func (h *fakeHost) Schedule(_ context.Context, c *lab.Case, _ host.Spec, engine string) (host.Target, string, error) {
	engine = cmp.Or(engine, "docker")
	if engine == h.brokenEngine {
		return host.Target{Engine: engine}, "", errors.New("it does not answer")
	}
	if c.Needs.MinCPUs > 2 || cmp.Or(c.Needs.Engine, engine) != engine {
		return host.Target{Engine: engine}, "it does not fit", nil
	}
	return host.Target{Engine: engine}, "", nil
}

func (h *fakeHost) Nodes(context.Context, host.Spec) ([]string, error) {
	return []string{"a", "b"}, nil
}
func (h *fakeHost) Open(context.Context, host.Target) (backend.Backend, error) { return h, nil }
func (h *fakeHost) Release(host.Target)                                        {}
func (h *fakeHost) RemoveRetained(context.Context)                             {}
func (h *fakeHost) Host() result.Host {
	return result.Host{Spec: "local", Cgroup: cgroup.V2, Kernel: "6.1"}
}
func (h *fakeHost) Parallelism() int { return 4 }

func (h *fakeHost) Prepare(_ context.Context, c *lab.Case) error { return h.prepareErrs[c.Name] }

func (h *fakeHost) LockCPU(_ context.Context, exclusive bool) (func(), error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.exclusive = append(h.exclusive, exclusive)
	return func() {}, nil
}

func (h *fakeHost) NewSandbox(_ context.Context, c *lab.Case) (backend.Sandbox, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.started = append(h.started, c.Name)
	h.open++
	return &fakeSandbox{
		fakeHost: h, spec: c, run: len(h.started), timeline: observe.NewTimeline(),
		values: metric.Values{}, endings: map[string][]result.Ending{}, done: make(chan struct{}),
		cut: make(chan struct{}),
	}, nil
}

type fakeSandbox struct {
	*fakeHost
	spec *lab.Case
	// run counts the host's runs from 1.
	run      int
	timeline *observe.Timeline
	// done is closed when the script has ended, and cut when a load has been cut.
	done, cut chan struct{}

	valuesMu sync.Mutex
	values   metric.Values
	endings  map[string][]result.Ending
	stale    []string
	lagging  []string
}

// set changes a metric, named as CONTAINER.NAME.
func (s *fakeSandbox) set(name string, n int) { s.change(func() { s.values[name] = metric.Num(n) }) }

func (s *fakeSandbox) end(container, outcome string, code int) {
	s.change(func() {
		ending := result.Ending{Outcome: outcome, ExitCode: metric.Num(code), At: s.timeline.Now()}
		if outcome == metric.OutcomeRefused {
			ending.Refusal = "too small"
		}
		s.endings[container] = append(s.endings[container], ending)
		s.values[container+".running"] = metric.Bool(false)
		s.values[container+".outcome"] = metric.Str(outcome)
		s.values[container+".exit_code"] = metric.Num(code)
	})
}

func (s *fakeSandbox) change(change func()) {
	s.valuesMu.Lock()
	change()
	s.valuesMu.Unlock()
	s.timeline.NotifySample()
	s.timeline.NotifyChange()
}

func (s *fakeSandbox) Start(context.Context) error {
	for _, c := range s.spec.Containers {
		s.values[c.Name()+".running"], s.values[c.Name()+".outcome"] = metric.Bool(true), metric.Str("running")
		s.values[c.Name()+".oom_kills"], s.values[c.Name()+".stdout"] = metric.Num(0), metric.Str("hello")
	}
	go func() {
		defer close(s.done)
		s.script(s)
	}()
	time.Sleep(time.Millisecond) // lets the script set the first values
	return nil
}

func (s *fakeSandbox) Snapshot() (metric.Values, error) {
	s.valuesMu.Lock()
	defer s.valuesMu.Unlock()
	values := maps.Clone(s.values)
	for name, v := range s.values {
		values[strings.TrimPrefix(name, lab.DefaultContainer+".")] = v
	}
	return values, nil
}

func (s *fakeSandbox) Statuses() []observe.Status {
	s.valuesMu.Lock()
	defer s.valuesMu.Unlock()
	var statuses []observe.Status
	for _, c := range s.spec.Containers {
		running := s.values[c.Name()+".running"].True()
		endings := slices.Clone(s.endings[c.Name()])
		statuses = append(statuses, observe.Status{
			Names: []string{c.Name()}, Running: running, Final: !running, Endings: endings,
		})
	}
	return statuses
}

func (s *fakeSandbox) RunStep(_ context.Context, step *lab.Step) (observe.StepResult, error) {
	if s.action == nil {
		return observe.NewStepResult(true, ""), nil
	}
	return s.action(s, step)
}

func (s *fakeSandbox) Validate(_ context.Context, _ []result.Check, err error) error {
	if err == nil && s.run <= len(s.validateErrs) {
		return s.validateErrs[s.run-1]
	}
	return err
}

func (s *fakeSandbox) Stale(name string, _ time.Duration) bool {
	s.valuesMu.Lock()
	defer s.valuesMu.Unlock()
	return slices.Contains(s.stale, name)
}

func (s *fakeSandbox) Lagging(name string, _ time.Duration) bool {
	s.valuesMu.Lock()
	defer s.valuesMu.Unlock()
	return slices.Contains(s.lagging, name)
}

// Sample takes 100ms while a metric is lagging, and otherwise no time.
func (s *fakeSandbox) Sample(context.Context) error {
	s.valuesMu.Lock()
	lagging := s.lagging != nil
	s.valuesMu.Unlock()
	if lagging {
		time.Sleep(100 * time.Millisecond)
	}
	return nil
}

func (s *fakeSandbox) Wait(context.Context) error {
	<-s.done
	return nil
}

func (s *fakeSandbox) Close(context.Context) {
	<-s.done
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open--
}

func (s *fakeSandbox) Timeline() *observe.Timeline { return s.timeline }
func (s *fakeSandbox) Context() context.Context    { return context.Background() }
func (s *fakeSandbox) BeforeStep(*lab.Step)        {}
func (s *fakeSandbox) FillRecord(*result.Record)   {}

func parseCases(t *testing.T, cases ...string) []*lab.Case {
	t.Helper()
	text := "version: 1\nname: test\ndefaults: {workload: memhog}\ncases:\n  - {" + strings.Join(cases,
		"}\n  - {") + "}\n"
	l, err := lab.Parse("test.yaml", []byte(text), lab.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return l.Cases
}

// run runs cases, each given as the keys of a YAML map, and returns their records.
func (h *fakeHost) runCases(t *testing.T, cases ...string) (records []*result.Record) {
	t.Helper()
	parsed := parseCases(t, cases...)
	synctest.Test(t, func(t *testing.T) {
		r := &Runner{Hosts: h, Log: slog.New(slog.DiscardHandler), Emit: func(r *result.Record) error {
			records = append(records, r)
			return nil
		}}
		r.EarlyEnd = h.earlyEnd
		jobs, err := r.Plan(t.Context(), parsed, []host.Spec{{Text: host.Local}}, nil)
		if err := errors.Join(err, r.Run(t.Context(), jobs)); err != nil || h.open != 0 {
			t.Fatalf("%v, with %d sandboxes left open", err, h.open)
		}
	})
	return records
}

// describe returns a record's verdict, reason and cautions on one line.
func describe(r *result.Record) string {
	return fmt.Sprintf("%s: %s%q", r.Verdict, r.Reason, r.Cautions)
}
