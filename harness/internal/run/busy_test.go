package run

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// What /proc/stat gains in two seconds in which the case uses one CPU of two.
const (
	otherIdle   = "cpu  205 0 5 190 0 0 0 0 0 0"
	otherTaken  = "cpu  390 0 5 5 0 0 0 0 0 0"
	otherStolen = "cpu  205 0 5 5 0 0 0 185 0 0"
)

func twoSeconds(after string) error {
	return competition("cpu  0 0 0 0 0 0 0 0 0 0", after, 2*time.Second, 2000)
}

func TestCompetition(t *testing.T) {
	for after, want := range map[string]struct{ busy, passing bool }{
		otherIdle:                         {},
		otherTaken:                        {busy: true},
		otherStolen:                       {busy: true, passing: true},
		"cpu  310 0 5 85 0 0 0 0 0 0":     {busy: true}, // over half of the other was taken
		"cpu  310 0 5 5 0 0 0 80 0 0":     {busy: true}, // and the rest stolen
		"cpu  400 0 0 1200 0 0 0 0 200 0": {},           // six of eight stood idle
	} {
		if got, busy := errors.AsType[errBusy](twoSeconds(after)); busy != want.busy || busy && got.passing() != want.passing {
			t.Errorf("%s: got %#v", after, got)
		}
	}
}

// A crowded site ends each run in the trouble that the next of its lines shows.
type crowded struct {
	Site
	lines []string
}

func (*crowded) Host() result.Host { return result.Host{} }

func (c *crowded) Stage(context.Context, *lab.Case) (Stage, error) {
	err := twoSeconds(c.lines[0])
	if c.lines = c.lines[1:]; err == nil {
		err = Unfit("it was quiet")
	}
	return nil, err
}

func TestOnlyARunThatTheHypervisorSpoiltIsMadeAgain(t *testing.T) {
	for _, test := range []struct {
		lines []string
		want  result.Verdict
	}{
		{[]string{otherTaken}, result.Error},
		{[]string{otherStolen, otherTaken}, result.Error},
		{[]string{otherStolen, otherStolen, otherIdle}, result.Skip},
		{[]string{otherStolen, otherStolen, otherStolen, otherStolen}, result.Error},
	} {
		synctest.Test(t, func(t *testing.T) {
			said, site := 0, &crowded{lines: test.lines}
			r := Runner{Pool: &host.Pool{Session: &cache.Session{}, Cache: &cache.Cache{Say: func(string, ...any) { said++ }}}}
			record := r.measure(t.Context(), &series{Job: Job{Case: &lab.Case{Lab: &lab.Lab{}}}, site: site}, 1)
			if record.Verdict != test.want || len(site.lines) > 0 || said != len(test.lines)-1 {
				t.Errorf("%q: %s (%s) with %d lines left, and %d notices", test.lines, record.Verdict, record.Reason, len(site.lines), said)
			}
		})
	}
}
