package gocheck

import (
	"fmt"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

func TestGoMaxProcsUnderOneCPUOfSixteen(t *testing.T) {
	automaxprocs := func(version string) []*debug.Module {
		return []*debug.Module{{Path: "go.uber.org/automaxprocs", Version: version}}
	}
	oldGoLine := []debug.BuildSetting{{Key: "DefaultGODEBUG", Value: "containermaxprocs=0,updatemaxprocs=0"}}
	// The figures are for v1 and then v2, each in the host's namespace and then in its own.
	for _, test := range []struct {
		info        debug.BuildInfo
		variable    string
		procs, rule string
	}{
		{debug.BuildInfo{GoVersion: "go1.26.1"}, "", "2 2 2 2", ""},
		{debug.BuildInfo{GoVersion: "go1.25.3"}, "", "16 2 2 2", "go-1.25-on-v1"},
		{debug.BuildInfo{GoVersion: "go1.24.0"}, "", "16 16 16 16", "go-ignores-cpu-limit"},
		{debug.BuildInfo{GoVersion: "go1.24.0"}, "GOMAXPROCS=1", "1 1 1 1", ""},
		{debug.BuildInfo{GoVersion: "go1.26.1"}, "GOMAXPROCS=4", "4 4 4 4", "gomaxprocs-high"},
		{debug.BuildInfo{GoVersion: "go1.26.1"}, "GOMEMLIMIT=4Mi", "2 2 2 2", "gomemlimit-unreadable"},
		{debug.BuildInfo{GoVersion: "go1.26.1"}, "GODEBUG=containermaxprocs=0", "16 16 16 16", "go-ignores-cpu-limit"},
		{debug.BuildInfo{GoVersion: "go1.26.1", Settings: oldGoLine}, "", "16 16 16 16", "go-ignores-cpu-limit"},
		{debug.BuildInfo{GoVersion: "go1.26.1", Settings: oldGoLine}, "GODEBUG=containermaxprocs=1", "2 2 2 2", ""},
		{debug.BuildInfo{GoVersion: "go1.22.0", Deps: automaxprocs("v1.4.0")}, "", "1 1 16 16", "go-ignores-cpu-limit"},
		{debug.BuildInfo{GoVersion: "go1.22.0", Deps: automaxprocs("v1.6.0")}, "", "1 1 1 1", ""},
	} {
		name, value, _ := strings.Cut(test.variable, "=")
		limits := tuning.Limits{CPUs: 1, NodeCPUs: 16}
		cells, err := judge("api", &test.info, tuning.Known(map[string]string{name: value}), limits)
		var procs []string
		for _, c := range cells {
			procs = append(procs, fmt.Sprint(c.GoMaxProcs))
		}
		rule := ""
		if found := Findings(cells); found != nil {
			rule = string(found[0].Rule)
		}
		if got := strings.Join(procs, " "); err != nil || got != test.procs || rule != test.rule {
			t.Errorf("%s with %q: got %s and %q, %v", test.info.GoVersion, test.variable, got, rule, err)
		}
		var out strings.Builder
		_ = Write(&out, render.Text, render.Style{}, cells, limits)
		if strings.Contains(out.String(), "Fix: set GOMAXPROCS=1") != strings.Contains(out.String(), "missed") {
			t.Errorf("got\n%s", &out)
		}
	}
}

func TestABinaryForAnotherSystemIsRefused(t *testing.T) {
	info := debug.BuildInfo{GoVersion: "go1.26.1", Settings: []debug.BuildSetting{{Key: "GOOS", Value: "darwin"}}}
	if _, err := judge("api", &info, nil, tuning.Limits{}); err == nil || !strings.Contains(err.Error(), "GOOS=linux") {
		t.Errorf("got %v", err)
	}
}
