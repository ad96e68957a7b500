// Package tuning judges a program's settings against its limits. It reads a command and its variables as the program
// itself would, adds up what they allow as a memory budget, and says what does not fit. It runs nothing and reads no
// file. Each runtime or server has a file of its own, and a row in readers.
package tuning

import (
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
)

// A Runtime is a language runtime or a server, or "" for one that is not recognised.
type Runtime string

// The runtimes and servers that are recognised.
const (
	Go        Runtime = "go"
	JVM       Runtime = "jvm"
	Node      Runtime = "node"
	Python    Runtime = "python"
	DotNet    Runtime = "dotnet"
	Redis     Runtime = "redis"
	Memcached Runtime = "memcached"
	Postgres  Runtime = "postgres"
)

// A reader knows one runtime.
type reader struct {
	runtime Runtime
	// command matches the names of its executables, and launcher those of programs that start it with flags of their
	// own. image and signs match the names of images and of variables that suggest it. Any of them may be nil.
	command, launcher, image, signs *regexp.Regexp
	// takesArgs says that its official image puts the executable before a command that begins with a flag.
	takesArgs bool
	// variables are those that size it, and that it reads itself. Those of flagVariables hold flags.
	variables, flagVariables []string
	// flag matches a sizing flag, in the form that split gives. Such a flag holds no secret.
	flag *regexp.Regexp
	// heapFlag finds, in any text, a flag that a start script may pass on.
	heapFlag *regexp.Regexp
	// split returns its own flags, each as one word, and the script, class or file that they are followed by.
	split func(args []Word) (flags []Word, script string)
	read  func(Process, Limits) Settings
}

// readers has a row for each runtime. It is filled in init, because the rows refer back to it.
var readers []reader

func init() {
	readers = []reader{
		goReader(), jvmReader(), nodeReader(), pythonReader(), dotnetReader(), redisReader(), memcachedReader(),
		postgresReader(),
	}
}

func (r Runtime) reader() reader {
	if i := slices.IndexFunc(readers, func(row reader) bool { return row.runtime == r }); i >= 0 {
		return readers[i]
	}
	return reader{}
}

func matches(pattern *regexp.Regexp, text string) bool {
	return pattern != nil && pattern.MatchString(text)
}

// RuntimeOf returns the runtime that has an executable of this name. No name shows a Go program.
func RuntimeOf(executable string) Runtime {
	for _, r := range readers {
		if matches(r.command, path.Base(executable)) {
			return r.runtime
		}
	}
	return ""
}

// Variables returns the names of the variables that size a runtime.
func (r Runtime) Variables() []string {
	return slices.Concat(r.reader().flagVariables, r.reader().variables)
}

// SizingFlags returns the flags among a runtime's arguments that size it, and the script or class that it runs.
func (r Runtime) SizingFlags(args []string) (flags []string, script string) {
	if r.reader().split == nil {
		return nil, ""
	}
	own, script := r.reader().split(Words(args...))
	for _, flag := range own {
		if matches(r.reader().flag, flag.Text) {
			flags = append(flags, flag.Text)
		}
	}
	return flags, script
}

// SizingValue returns the part of a variable that sizes a runtime, or "".
func (r Runtime) SizingValue(name, value string) string {
	row := r.reader()
	if slices.Contains(row.variables, name) {
		return value
	}
	if !slices.Contains(row.flagVariables, name) {
		return ""
	}
	var kept []string
	for _, flag := range (Process{Runtime: r, Env: Known(map[string]string{name: value})}).flagsIn(name) {
		if row.flag.MatchString(flag.Text) {
			kept = append(kept, flag.Text)
		}
	}
	return strings.Join(kept, " ")
}

// Limits are what a container may use. One that is 0 is not set, or not known.
type Limits struct {
	Memory, MemoryRequest int64
	// Swap is the swap that it has been given expressly.
	Swap int64
	CPUs float64
	// NodeCPUs is the number of CPUs that it may run on.
	NodeCPUs int
}

// WholeCPUs returns the CPU limit, rounded up.
func (l Limits) WholeCPUs() int { return int(math.Ceil(l.CPUs)) }

// Settings are what a process will choose under its limits.
type Settings struct {
	Budget
	// Collector names a JVM's garbage collector, if that is known.
	Collector string
	// isDaemon says that it goes on in the background when its command returns.
	isDaemon bool
	// Findings are about the settings themselves. Those about the memory that they allow come from the Budget.
	Findings []finding.Finding
}

func (s *Settings) add(f finding.Finding) { s.Findings = append(s.Findings, f) }

// notChecked records a setting that could not be read.
func (s *Settings) notChecked(setting Word) {
	s.add(finding.NotChecked.New("%.60s is not checked, because its value cannot be read here", setting.Text).
		At(setting.At).WithFix("run cgrouplab check-image"))
}

// refuses records a flag with which a program does not start, and the text to put in its place.
func (s *Settings) refuses(program string, flag Word, why, correct string) {
	s.add(finding.RuntimeRefuses.New("%s does not start with %.60s, because %s", program, flag.Text, why).At(flag.At).
		WithFix("%s", replace(flag, correct, "")))
}

// Read returns the settings of a process.
func Read(p Process, l Limits) Settings { return p.Runtime.reader().read(p, l) }
