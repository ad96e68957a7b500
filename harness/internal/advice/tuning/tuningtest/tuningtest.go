// Package tuningtest applies the text of a fix as a person would, so that tests can see whether it works.
package tuningtest

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Settings are what a fix can change.
type Settings struct {
	Command   []string
	Env       map[string]string
	MemoryMiB int64
}

var (
	replace = regexp.MustCompile(`^replace (.+) with (.+)$`)
	remove  = regexp.MustCompile(`^remove (\S+)()$`)
	add     = regexp.MustCompile(`^add (.+) to (its command|\w+)$`)
	set     = regexp.MustCompile(`^set (\w+)=(\S+)$`)
	raise   = regexp.MustCompile(`^raise the memory limit to (\d+) MiB$`)
)

// With returns the settings after the first of a fix's choices. It fails the test if that cannot be followed.
func (s Settings) With(t testing.TB, fix string) Settings {
	t.Helper()
	s.Command, s.Env = slices.Clone(s.Command), maps.Clone(s.Env)
	if s.Env == nil {
		s.Env = map[string]string{}
	}
	first, _, _ := strings.Cut(fix, ", or ")
	for step := range strings.SplitSeq(first, ", and ") {
		if !s.follow(step) {
			t.Fatalf("cannot %s in %+v", step, s)
		}
	}
	return s
}

func (s *Settings) follow(step string) bool {
	for _, pattern := range []*regexp.Regexp{replace, remove} {
		if m := pattern.FindStringSubmatch(step); m != nil {
			return s.replace(m[1], m[2])
		}
	}
	if m := raise.FindStringSubmatch(step); m != nil {
		s.MemoryMiB, _ = strconv.ParseInt(m[1], 10, 64)
	} else if m := set.FindStringSubmatch(step); m != nil {
		s.Env[m[1]] = m[2]
	} else if m := add.FindStringSubmatch(step); m == nil {
		return false
	} else if m[2] == "its command" {
		s.Command = append(s.Command, strings.Fields(m[1])...)
	} else {
		s.Env[m[2]] = strings.TrimSpace(s.Env[m[2]] + " " + m[1])
	}
	return true
}

func (s *Settings) replace(old, text string) bool {
	if name, value, _ := strings.Cut(old, "="); value != "" && s.Env[name] == value {
		delete(s.Env, name)
		return s.follow("set " + text)
	}
	for i := range s.Command {
		for n := 1; n <= 2 && i+n <= len(s.Command); n++ {
			if strings.Join(s.Command[i:i+n], " ") == old {
				s.Command = slices.Replace(s.Command, i, i+n, strings.Fields(text)...)
				return true
			}
		}
	}
	for name, value := range s.Env {
		if strings.Contains(value, old) {
			s.Env[name] = strings.Replace(value, old, text, 1)
			return true
		}
	}
	return false
}
