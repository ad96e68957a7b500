package tuning

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
)

// A Word is a part of a command, or a setting.
type Word struct {
	Text string
	At   finding.Place
	// variable names the variable that it is a part of, if it is one.
	variable string
}

// Words returns texts as words that have no place.
func Words(texts ...string) []Word {
	words := make([]Word, len(texts))
	for i, text := range texts {
		words[i].Text = text
	}
	return words
}

// isUnknown reports whether a part of the word has yet to be filled in.
func (w Word) isUnknown() bool { return strings.Contains(w.Text, "$") }

// value returns what follows the word's first equals sign.
func (w Word) value() string {
	_, value, _ := strings.Cut(w.Text, "=")
	return value
}

// A Variable is an environment variable. If it is not Known, Text has its value as far as that is known.
type Variable struct {
	Text  string
	Known bool
	At    finding.Place
}

// Known returns variables whose values are all known.
func Known(values map[string]string) map[string]Variable {
	env := map[string]Variable{}
	for name, value := range values {
		env[name] = Variable{Text: value, Known: true}
	}
	return env
}

// A Process is a runtime with what it is started with.
type Process struct {
	Runtime Runtime
	// Flags are its own flags, and Script is the script, class or file that follows them.
	Flags  []Word
	Script string
	Env    map[string]Variable
	// Count is the number of processes that were seen with these settings, and Workers the number of those that serve.
	// Both are 0 if it was not run.
	Count, Workers int
	// Heap is the heap limit that the runtime printed, and CPUs its count of CPUs. Both are 0 if it was not asked.
	Heap int64
	CPUs int

	// isGuessed says that no command names the runtime, so a script or the image may add flags that are not seen.
	isGuessed bool
	// scriptFlags holds, for each variable or argument that only a start script might pass on, the flags in it.
	scriptFlags  [][]Word
	inBackground bool
	image        string
}

// setting returns a variable as NAME=VALUE, and whether it is set.
func (p Process) setting(name string) (Word, bool) {
	v, isSet := p.Env[name]
	if isSet && !v.Known && !strings.Contains(v.Text, "$") {
		v.Text = "$" + name
	}
	return Word{name + "=" + v.Text, v.At, name}, v.Text != ""
}

// flagsIn returns the flags in a variable.
func (p Process) flagsIn(name string) []Word {
	setting, _ := p.setting(name)
	var flags []Word
	for text := range strings.FieldsSeq(setting.value()) {
		flags = append(flags, Word{strings.Trim(text, `"'`), setting.At, name})
	}
	if p.Runtime == JVM {
		return flags
	}
	flags, _ = p.Runtime.reader().split(flags)
	return flags
}

// last returns the last flag that has one of some prefixes, with the text after the prefix. Its Text is "" if there is
// none.
func last(flags []Word, prefixes ...string) (flag Word, value string) {
	for _, flag := range slices.Backward(flags) {
		for _, prefix := range prefixes {
			if value, ok := strings.CutPrefix(flag.Text, prefix); ok {
				return flag, value
			}
		}
	}
	return Word{}, ""
}

// joinValues returns arguments with each of some flags joined to the value that follows it, as in --workers=4.
func joinValues(args []Word, takesValue func(flag string) bool) []Word {
	var joined []Word
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if takesValue(arg.Text) && i+1 < len(args) {
			i++
			arg.Text += "=" + args[i].Text
		}
		joined = append(joined, arg)
	}
	return joined
}

func oneOf(names string) func(string) bool {
	list := strings.Fields(names)
	return func(name string) bool { return slices.Contains(list, name) }
}

// untilScript splits arguments at the first that is no flag. A word that is not known may stand for flags.
func untilScript(args []Word) (flags []Word, script string) {
	for i, arg := range args {
		if arg.Text == "--" || !strings.HasPrefix(arg.Text, "-") && !strings.HasPrefix(arg.Text, "@") &&
			!isOnlyVariable.MatchString(arg.Text) {
			return args[:i], arg.Text
		}
	}
	return args, ""
}

var isOnlyVariable = regexp.MustCompile(`^\$[({]?[\w.@*]+[)}]?$`)

// replace returns the fix that puts other text in place of a setting. Without a setting, it adds the text to a variable
// or, without that too, to the command.
func replace(setting Word, text, variable string) string {
	switch {
	case setting.Text != "":
		return fmt.Sprintf("replace %.60s with %s", setting.Text, text)
	case variable != "":
		return fmt.Sprintf("add %s to %s", text, variable)
	}
	return "add " + text + " to its command"
}

// judgeWorkers compares a number of workers with the CPU limit. The setting gives that number, or is empty if they were
// seen.
func (s *Settings) judgeWorkers(workers int, setting Word, l Limits) {
	allowed := l.WholeCPUs()
	if allowed == 0 || workers <= allowed {
		return
	}
	f := TooManyWorkers(workers, l).At(setting.At)
	if setting.Text != "" {
		f.Fix = setWorkers(setting, "", allowed)
	}
	s.add(f)
}

// setWorkers returns the fix that changes a setting for the number of workers, or else adds a flag for it.
func setWorkers(setting Word, flag string, workers int) string {
	name, _, _ := strings.Cut(cmp.Or(setting.Text, flag), "=")
	separator := "="
	if strings.HasPrefix(name, "-") {
		separator, setting.Text = " ", strings.Replace(setting.Text, "=", " ", 1)
	}
	return replace(setting, fmt.Sprint(name, separator, workers), "")
}

// TooManyWorkers returns the finding for a number of workers that is above the CPU limit.
func TooManyWorkers(workers int, l Limits) finding.Finding {
	return finding.TooManyWorkers.New("it has %d workers under a CPU limit of %v, so when they are busy they use up "+
		"the quota early in each period and then all wait", workers, l.CPUs).
		WithFix("set the number of its workers to %d", l.WholeCPUs())
}

// followsHost records that a setting, or the lack of one, starts a worker for each of the machine's CPUs.
func (s *Settings) followsHost(setting Word, flag string, l Limits) {
	if l.CPUs > 0 && (l.NodeCPUs == 0 || l.NodeCPUs > l.WholeCPUs()) {
		s.add(finding.TooManyWorkers.New("it starts a worker for each of the machine's CPUs under a CPU limit of %v",
			l.CPUs).At(setting.At).WithFix("%s", setWorkers(setting, flag, l.WholeCPUs())))
	}
}

// HeapFlag returns the flag that decides the heap limit of a JVM or Node, or the variable that does for Go, or "".
func (p Process) HeapFlag() string {
	var flag Word
	switch p.Runtime {
	case Go:
		if setting, isSet := p.setting("GOMEMLIMIT"); isSet {
			flag = setting
		}
	case JVM:
		flag, _ = last(jvmFlags(p, nil, true), maxHeapPrefixes...)
	case Node:
		_, flag = nodeFlags(slices.Concat(p.flagsIn("NODE_OPTIONS"), p.Flags)).oldSpace(0)
	}
	return flag.Text
}
