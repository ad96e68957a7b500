package tuning

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
)

var goHeap = &partKind{tooLarge: finding.GoMemLimitHigh, percent: 90}

func goReader() reader {
	return reader{
		runtime: Go, signs: regexp.MustCompile(`^(GOMAXPROCS|GOMEMLIMIT|GOGC|GODEBUG)$`),
		variables: []string{"GOMAXPROCS", "GOMEMLIMIT"}, read: readGo,
	}
}

// otherUnits matches a size in Kubernetes' or Docker's spelling.
var otherUnits = regexp.MustCompile(`^(?i)(\d+) ?([kmgt])i?b?$`)

// readGo judges GOMEMLIMIT. GOMAXPROCS also depends on how the program was built, and is for JudgeGoMaxProcs.
func readGo(p Process, l Limits) Settings {
	var s Settings
	setting, isSet := p.setting("GOMEMLIMIT")
	set := func(size int64) string { return fmt.Sprintf("set GOMEMLIMIT=%dMiB", size) }
	advice := "write a whole number with B, KiB, MiB or GiB"
	if l.Memory > 0 {
		advice = set(max(goHeap.advised(l.Memory), 1))
	}
	switch bytes, ok := model.ParseGoMemLimit(setting.value()); {
	case isSet && !p.Env["GOMEMLIMIT"].Known:
		s.notChecked(Word{Text: "GOMEMLIMIT", At: setting.At})
	case !ok:
		if m := otherUnits.FindStringSubmatch(setting.value()); m != nil {
			advice = "set GOMEMLIMIT=" + m[1] + strings.ToUpper(m[2]) + "iB"
		}
		s.add(finding.GoMemLimitUnreadable.New("Go cannot read %.60s, and a Go program crashes at start", setting.Text).
			At(setting.At).WithFix("%s", advice))
	case bytes < mib:
		s.add(finding.GoMemLimitLow.New("%s is that many bytes, so Go collects without pause", setting.Text).
			At(setting.At).WithFix("%s", advice))
	case bytes != math.MaxInt64:
		heap := goHeap.part("heap", min(bytes, maxBytes), setting, set)
		heap.Processes = max(p.Count, 1)
		s.Parts, s.NotCounted = []Part{heap}, []string{"memory that C code takes"}
	case p.isGuessed:
		s = heapNotGiven("Go's heap", l)
	case l.Memory > 0:
		s.add(finding.GoMemLimitUnset.New("Go does not read the memory limit, and GOMEMLIMIT gives it none").
			WithFix("%s", advice))
	}
	return s
}

// GoProgram returns what a program's variables decide about its GOMAXPROCS. built is its default GODEBUG.
func GoProgram(version model.Version, built string, env map[string]Variable) model.GoProgram {
	program := model.GoProgram{Version: version}
	program.Fixed, _ = strconv.Atoi(env["GOMAXPROCS"].Text) // the runtime too passes over what is no number
	_, value := last(Words(strings.Split(built+","+env["GODEBUG"].Text, ",")...), "containermaxprocs=")
	program.IgnoresQuota = value == "0"
	return program
}

// ByGoLine is the cause for a program that was built with containermaxprocs=0 as its default.
const ByGoLine = "go-line"

// goCauses holds the rule and the reason for each cause of too high a GOMAXPROCS. The empty one is not known.
var goCauses = map[string]struct {
	rule finding.Name
	why  string
}{
	model.ByVariable: {finding.GoMaxProcsHigh, "the GOMAXPROCS variable is set, and wins over the limit"},
	model.ByOldGo:    {finding.GoIgnoresCPULimit, "Go reads no CPU limit before 1.25"},
	model.BySetting:  {finding.GoIgnoresCPULimit, "GODEBUG has containermaxprocs=0"},
	ByGoLine: {
		finding.GoIgnoresCPULimit, "its go.mod has a go line below 1.25, or a godebug line with containermaxprocs=0",
	},
	model.ByBug: {
		finding.Go125OnV1, "on cgroup v1, Go 1.25 looks for its cgroup at the wrong path (golang/go#76390)",
	},
	"": {finding.GoIgnoresCPULimit, "it does not read the limit; cgrouplab check-go gives the cause"},
}

// otherGoFixes are those that also work without setting GOMAXPROCS, on either cgroup version.
var otherGoFixes = map[string]string{
	model.ByOldGo: "build with Go 1.26 and a go line of 1.25 or more",
	ByGoLine:      "raise the go line to 1.25 or more and build with Go 1.26",
	model.ByBug:   "build with Go 1.26",
}

// JudgeGoMaxProcs returns a finding if a Go program runs more threads than Go would choose for its limit. procs is
// math.MaxInt32 if it follows a machine whose size is not known.
func JudgeGoMaxProcs(procs int, cause string, l Limits) (finding.Finding, bool) {
	if l.CPUs == 0 || procs <= max(l.WholeCPUs(), model.MinContainerProcs) {
		return finding.Finding{}, false
	}
	threads := fmt.Sprint(procs, " threads")
	if procs == math.MaxInt32 {
		threads = "a thread for each of the machine's CPUs"
	}
	f := goCauses[cause].rule.New("Go runs %s under a CPU limit of %v, so they use up the quota early in each period "+
		"and then all wait", threads, l.CPUs).WithEvidence("%s", goCauses[cause].why).
		WithFix("set GOMAXPROCS=%d", l.WholeCPUs())
	if other := otherGoFixes[cause]; other != "" {
		f.Fix += ", or " + other
	}
	return f, true
}
