package cli

import (
	"errors"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

func TestTheExitCodeOfARun(t *testing.T) {
	broke := errors.New("the disk is full")
	for _, test := range []struct {
		name     string
		tally    result.Tally
		cautions int
		flags    runFlags
		err      error
		want     int
	}{
		{name: "passes", tally: result.Tally{result.Pass: 2, result.KnownBug: 1, result.Skip: 1}, want: 0},
		{name: "a failure beside an error", tally: result.Tally{result.Fail: 1, result.Error: 9}, err: broke, want: 1},
		{name: "an error", tally: result.Tally{result.Pass: 9, result.Error: 1}, want: 3},
		{name: "cut short", tally: result.Tally{result.Pass: 9}, err: broke, want: 3},
		{name: "only skips", tally: result.Tally{result.Skip: 2}, want: 3},
		{name: "a caution", tally: result.Tally{result.Pass: 1}, cautions: 1, want: 0},
		{
			name:     "a caution under --strict",
			tally:    result.Tally{result.Pass: 1},
			cautions: 1,
			flags:    runFlags{strict: true},
			want:     3,
		},
		{
			name:  "--fail-on-skip",
			tally: result.Tally{result.Pass: 1, result.Skip: 1},
			flags: runFlags{failOnSkip: true},
			want:  3,
		},
	} {
		log := runLog{tally: test.tally, cautions: test.cautions}
		exit, _ := errors.AsType[exitError](log.exitCode(&test.flags, test.err))
		if exit.code != test.want {
			t.Errorf("%s: exit code %d, want %d", test.name, exit.code, test.want)
		}
	}
}

func TestOnlyVerboseShowsTheDebugLog(t *testing.T) {
	for _, verbose := range []bool{false, true} {
		var stderr strings.Builder
		logger := newLogger(newConsole(&stderr), &verbose)
		logger.Info("building memhog")
		logger.Debug("create container", "id", "abc")
		if !strings.HasPrefix(stderr.String(), "building memhog\n") ||
			strings.Contains(stderr.String(), "id=abc") != verbose {
			t.Errorf("with verbose %v it printed %q", verbose, &stderr)
		}
	}
}
