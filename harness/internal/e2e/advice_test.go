//go:build integration

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning/tuningtest"
	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// settingsOf reads variables and then a command.
func settingsOf(line string, memoryMiB int64) tuningtest.Settings {
	s := tuningtest.Settings{Env: map[string]string{}, MemoryMiB: memoryMiB}
	for word := range strings.FieldsSeq(line) {
		if name, value, found := strings.Cut(word, "="); found && s.Command == nil && !strings.HasPrefix(word, "-") {
			s.Env[name] = value
		} else {
			s.Command = append(s.Command, word)
		}
	}
	return s
}

// flagsOf returns the limits and variables as flags that docker run and check-image share.
func flagsOf(s tuningtest.Settings, cpus string) (flags []string) {
	if s.MemoryMiB > 0 {
		flags = append(flags, fmt.Sprintf("--memory=%dm", s.MemoryMiB))
	}
	if cpus != "" {
		flags = append(flags, "--cpus="+cpus)
	}
	for name, value := range s.Env {
		flags = append(flags, "-e", name+"="+value)
	}
	return flags
}

// An answer is what a command found, over all its lines of JSON.
type answer struct {
	Warnings, Advice, Findings []finding.Finding
	Budget                     tuning.Budget `json:"memory_budget"`
	HeapLimit                  int64         `json:"heap_limit"`
	code                       int
}

func answerOf(t *testing.T, run testenv.Run) answer {
	t.Helper()
	all := answer{code: run.Code}
	if run.Stdout == "" {
		t.Fatal(run.Stderr)
	}
	for line := range strings.Lines(run.Stdout) {
		var a answer
		testenv.Must(0, json.Unmarshal([]byte(line), &a))(t)
		all.Findings = slices.Concat(all.Findings, a.Warnings, a.Advice, a.Findings)
		all.HeapLimit = max(all.HeapLimit, a.HeapLimit)
		all.Budget.Add(a.Budget)
	}
	return all
}

// first returns the first finding that is an error or a warning, or an empty one.
func (a answer) first() finding.Finding {
	if i := slices.IndexFunc(a.Findings, finding.Finding.Fails); i >= 0 {
		return a.Findings[i]
	}
	return finding.Finding{}
}

func explainText(t *testing.T, text string, flags ...string) answer {
	t.Helper()
	args := append([]string{"explain", "--format=json", "--strict", testenv.File(t, "input", text)}, flags...)
	return answerOf(t, testenv.Finish(t, testenv.CommandWithoutEngines(t, args...)))
}

func explainSettings(t *testing.T, image string, s tuningtest.Settings, cpus string, flags ...string) answer {
	t.Helper()
	return explainText(t, "docker run "+shellescape.QuoteCommand(slices.Concat(flagsOf(s, cpus), []string{image},
		s.Command)), flags...)
}

func checkSettings(t *testing.T, image string, s tuningtest.Settings, cpus string) answer {
	t.Helper()
	return answerOf(t, cgrouplab(t, slices.Concat([]string{"check-image", "--format=json", "--duration=1s",
		"--engine=docker"},
		flagsOf(s, cpus), []string{image, "--"}, s.Command)...))
}

// The sweep does the same for the JVM, Node and .NET, and a quick test of size does for its proposals.
func TestEveryCommandGivesTheSameVerdict(t *testing.T) {
	const image = "cgrouplab/cpuspin"
	cgrouplab(t, "images", "load", "cpuspin", "--engine=docker").Want(t, 0)
	commands := map[string]func(tuningtest.Settings) answer{
		"explain":     func(s tuningtest.Settings) answer { return explainSettings(t, image, s, "1", "--cgroup=v2") },
		"check-image": func(s tuningtest.Settings) answer { return checkSettings(t, image, s, "1") },
		"check-go": func(s tuningtest.Settings) answer {
			s.MemoryMiB = 0
			return answerOf(t, cgrouplab(t, slices.Concat([]string{"check-go", "--format=json", "--engine=docker",
				image}, flagsOf(s, "1"))...))
		},
	}
	for _, test := range []struct {
		variables string
		rule      finding.Name
		// except is a command that cannot see it: check-go has no memory limit, and a run needs more than 2 CPUs.
		except string
	}{
		{"GOMAXPROCS=2 GOMEMLIMIT=200MiB", "", ""},
		{"GOMAXPROCS=4 GOMEMLIMIT=200MiB", finding.GoMaxProcsHigh, ""},
		{"GOMAXPROCS=1 GOMEMLIMIT=200Mi", finding.GoMemLimitUnreadable, ""},
		{"GOMAXPROCS=1 GOMEMLIMIT=200", finding.GoMemLimitLow, ""},
		{"GOMAXPROCS=1 GOMEMLIMIT=250MiB", finding.GoMemLimitHigh, "check-go"},
		{"GODEBUG=containermaxprocs=0 GOMEMLIMIT=200MiB", finding.GoIgnoresCPULimit, "check-image"},
	} {
		settings, fixes := settingsOf(test.variables+" -threads=1 -for=1m", 256), map[string]bool{}
		for name, command := range commands {
			if name == test.except {
				continue
			}
			got := command(settings)
			if got.first().Rule != test.rule || got.code != min(len(test.rule), 1) {
				t.Fatalf("%s on %s: %+v", name, test.variables, got)
			}
			if test.rule != "" && strings.HasPrefix(got.first().Fix, "set ") {
				fixes[got.first().Fix] = true
			}
		}
		for fix := range fixes {
			for name, command := range commands {
				if got := command(settings.With(t, fix)); got.code != 0 {
					t.Errorf("%s on %s, after %q: %+v", name, test.variables, fix, got)
				}
			}
		}
	}
}

func TestCheckImageDoesNotPassAScriptThatMayGoOn(t *testing.T) {
	image := tailImage(t)
	for script, code := range map[string]int{"tail -f /dev/null\nexit\n": 0, "tail -f /dev/null\nexec server\n": 3} {
		cmd := testenv.Command(t, "check-image", "--duration=1s", "--cpus=1", "--file=start:/start", image, "--", "sh",
			"/start")
		testenv.Must(0, os.WriteFile(filepath.Join(cmd.Dir, "start"), []byte(script), 0o644))(t)
		testenv.Finish(t, cmd).Want(t, code)
	}
}
