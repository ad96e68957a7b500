package tuning

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
)

// A Container is what a file says about a program. It may leave the command to the image.
type Container struct {
	Image   string
	Command []Word
	Env     map[string]Variable
}

// A Judgement is what can be said of a container's programs without running them.
type Judgement struct {
	Settings
	// IsGo says that its image, its command or its variables show Go. MayBeGo is false if they show another language.
	IsGo, MayBeGo bool
}

// Judge reads the settings of each program that a container may start. Programs that a script starts one after another
// do not add up, so the budget has the largest of them, and all that it starts in the background.
func (c Container) Judge(l Limits) Judgement {
	processes, unread := c.processes()
	var j Judgement
	var largest Budget
	for _, p := range processes {
		s := Read(p, l)
		j.Findings, j.Collector = append(j.Findings, s.Findings...), cmp.Or(j.Collector, s.Collector)
		if p.inBackground || s.isDaemon {
			j.Add(s.Budget)
		} else if s.Total() > largest.Total() || largest.Parts == nil && largest.NotCounted == nil {
			largest = s.Budget
		}
	}
	j.Add(largest)
	j.IsGo = slices.ContainsFunc(processes, func(p Process) bool { return p.Runtime == Go })
	j.MayBeGo = j.IsGo || processes == nil && !c.isInAnotherLanguage()
	if processes == nil && l.Memory > 0 {
		j.NotCounted = []string{"the program itself"}
		j.add(finding.NotChecked.New("the program's own memory settings are not checked, because none is given here").
			WithFix("run cgrouplab check-image"))
	}
	for _, what := range unread {
		if l.Memory > 0 && processes != nil {
			j.add(finding.NotChecked.New("%s is not checked, because it cannot be read here", what).
				WithFix("run cgrouplab check-image"))
		}
	}
	return j
}

// These are signs of a program that is not written in Go, and that has no reader.
var (
	otherImage = regexp.MustCompile(`^(ruby|php|wordpress|mysql|mariadb|mongo|mongodb|rabbitmq|nginx|httpd|haproxy|` +
		`envoy|busybox)$`)
	otherCommand = regexp.MustCompile(`^(deno|bun|ruby|rails|php|php-fpm)$`)
)

func (c Container) isInAnotherLanguage() bool {
	_, isRails := c.Env["RAILS_ENV"]
	return isRails || otherImage.MatchString(c.imageName()) ||
		len(c.Command) > 0 && otherCommand.MatchString(path.Base(c.Command[0].Text))
}

func (c Container) imageName() string {
	image, _, _ := strings.Cut(c.Image, "@")
	image, _, _ = strings.Cut(path.Base(image), ":")
	return image
}

// processes returns each runtime that a command names and, if some command is not recognised, each other that the
// container shows a sign of. It also describes what it could not read of a script.
func (c Container) processes() (found []Process, unread []string) {
	var unrecognised []command
	commands := commandsIn(command{words: c.Command, env: c.Env}, 0)
	for i, cmd := range commands {
		unread = append(unread, cmd.unread...)
		if p, ok := c.processOf(cmd); ok {
			found = append(found, p)
			continue
		}
		unrecognised = append(unrecognised, cmd)
		// A helper that is known must not stand in for a main program that is not.
		if len(commands) > 1 && len(cmd.words) > 0 && (i == len(commands)-1 || cmd.inBackground) {
			unread = append(unread, fmt.Sprintf("the memory of %.60s", cmd.words[0].Text))
		}
	}
	for _, r := range readers {
		if slices.ContainsFunc(found, func(p Process) bool { return p.Runtime == r.runtime }) {
			continue
		}
		for _, cmd := range slices.Backward(unrecognised) {
			if p, ok := c.guess(r, cmd); ok {
				found = append(found, p)
				break
			}
		}
	}
	return found, unread
}

func (c Container) processOf(cmd command) (Process, bool) {
	if len(cmd.words) == 0 {
		return Process{}, false
	}
	first := cmd.words[0].Text
	for _, r := range readers {
		args := cmd.words[1:]
		switch {
		case matches(r.command, path.Base(first)) && r.runtime == Python:
			args = cmd.words // a server is known by its name
		case matches(r.command, path.Base(first)):
		case r.takesArgs && matches(r.image, c.imageName()) && strings.HasPrefix(first, "-"):
			args = cmd.words
		default:
			continue
		}
		p := Process{
			Runtime: r.runtime, Env: cmd.env, inBackground: cmd.inBackground, image: c.Image,
			scriptFlags: r.flagsForScripts(nil, cmd.env),
		}
		if r.split != nil {
			p.Flags, p.Script = r.split(args)
		}
		return p, true
	}
	return Process{}, false
}

// guess returns the process that a command may start, if there is any sign of the runtime.
func (c Container) guess(r reader, cmd command) (Process, bool) {
	p := Process{
		Runtime: r.runtime, Env: cmd.env, isGuessed: true, image: c.Image,
		scriptFlags: r.flagsForScripts(cmd.words, cmd.env),
	}
	isLaunched := len(cmd.words) > 0 && matches(r.launcher, path.Base(cmd.words[0].Text))
	if isLaunched && r.runtime == Node {
		p.Flags = instancesFlag(cmd.words)
	}
	hasSign := slices.ContainsFunc(slices.Collect(maps.Keys(cmd.env)), func(name string) bool {
		return matches(r.signs, name) || slices.Contains(r.flagVariables, name) && r.runtime != Python
	})
	return p, isLaunched || hasSign || p.scriptFlags != nil || matches(r.image, c.imageName())
}

// flagsForScripts returns the heap flags in some arguments, and those in each variable that the runtime does not read.
func (r reader) flagsForScripts(args []Word, env map[string]Variable) [][]Word {
	if r.heapFlag == nil {
		return nil
	}
	var all [][]Word
	add := func(words ...Word) {
		var flags []Word
		for _, word := range words {
			for _, text := range r.heapFlag.FindAllString(word.Text, -1) {
				flags = append(flags, Word{strings.Replace(text, " ", "=", 1), word.At, word.variable})
			}
		}
		if flags != nil {
			all = append(all, flags)
		}
	}
	add(args...)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if !slices.Contains(r.flagVariables, name) {
			add(Word{env[name].Text, env[name].At, name})
		}
	}
	return all
}

// readWorst reads a process's flags by themselves, and then with each set that a start script might add, and returns
// the settings that allow the most memory. So a script's flags can raise a finding, but never hide one. setsHeap says
// that the command itself decides the heap, which leaves no place for a script.
func readWorst(p Process, setsHeap bool, read func(added []Word) Settings) Settings {
	worst := read(nil)
	if setsHeap {
		return worst
	}
	for _, added := range p.scriptFlags {
		s := read(added)
		if variable := added[0].variable; !p.isGuessed || ofAnotherTool.MatchString(variable) {
			s.doubt("if a start script passes on " + variable)
		}
		if s.Total() > worst.Total() || worst.Parts == nil || p.isGuessed && worst.Parts[0].setting.Text == "" {
			worst, s = s, worst
		}
		// A flag that stops the runtime, or that is not known, matters whatever the other reading allows.
		for _, f := range s.Findings {
			isUnread := f.Rule == finding.NotChecked && f.Place != finding.Place{}
			if p.isGuessed && (f.Fails() || isUnread) && !slices.Contains(worst.Findings, f) {
				worst.add(f)
			}
		}
	}
	return worst
}

// ofAnotherTool matches the variables that are for a build tool or a client, and seldom for the main program.
var ofAnotherTool = regexp.MustCompile(`^(MAVEN|GRADLE|ANT|SBT|CLI)_`)

// doubt marks settings that hold only on a condition, and so are no ground for an error.
func (s *Settings) doubt(condition string) {
	for i := range s.Parts {
		s.Parts[i].condition = condition
	}
	s.Findings = slices.DeleteFunc(s.Findings, func(f finding.Finding) bool { return f.Severity == finding.Error })
}

// heapNotGiven returns the settings of a runtime whose heap may be set where it cannot be seen.
func heapNotGiven(what string, l Limits) Settings {
	s := Settings{Budget: Budget{NotCounted: []string{what}}}
	if l.Memory > 0 {
		s.add(finding.NotChecked.New("%s is not checked, because no setting for it is given here", what).
			WithFix("run cgrouplab check-image"))
	}
	return s
}
