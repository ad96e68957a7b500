package manifest

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/distribution/reference"
	"github.com/google/shlex"
	"github.com/spf13/pflag"

	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

var (
	// A command may follow other words, as in sudo -E docker --context x run.
	command = regexp.MustCompile(
		`\b(docker|podman)\s+(?:-\S+\s+(?:\w\S*\s+)??)*?(?:container\s+)?(?:run|create)\s`)
	startsWithRun = regexp.MustCompile(`\A(?:\s*#.*\n)*\s*(?:\$\s+)?(?:sudo\s+(?:-\w+\s+)*)?(?:\w+=\$\()?` +
		command.String())
	// Its words go on past a backslash and within quotes, up to what ends a command.
	arguments = regexp.MustCompile("\\A(?:\\\\[ \t]*\r?\n|\\\\.|'[^']*'|\"(?:\\\\.|[^\"\\\\])*\"|" +
		substitution.String() + "|[^\n;&|)])*")
	substitution     = regexp.MustCompile("\\$\\([^)]*\\)|`[^`\n]*`")
	lineContinuation = regexp.MustCompile("\\\\[ \t]*\r?\n|`#[^`\n]*`")
	comment          = regexp.MustCompile(`(?m)^[ \t]*#.*`)
	// switches are the flags of docker run and podman run that take no value.
	switches = strings.Fields(
		`detach:d interactive:i tty:t publish-all:P quiet:q rm init privileged read-only no-healthcheck oom-kill-disable
		sig-proxy disable-content-trust use-api-socket env-host http-proxy no-hosts no-hostname passwd
		read-only-tmpfs replace rmi rootfs tls-verify unsetenv-all`)
)

func isRunLine(data []byte) bool { return startsWithRun.Match(data[:min(len(data), 64<<10)]) }

func readRunLines(file, text string) (workloads []*Workload, err error) {
	text = comment.ReplaceAllString(text, "")
	for line := 1; ; {
		m := command.FindStringSubmatchIndex(text)
		if m == nil {
			return workloads, nil
		}
		line += strings.Count(text[:m[1]], "\n")
		words := arguments.FindString(text[m[1]:])
		w, err := readRunLine(text[m[2]:m[3]], words, Position{file, line})
		if err != nil {
			return nil, yamltree.At(line, err)
		}
		workloads, line, text = append(workloads, w), line+strings.Count(words, "\n"), text[m[1]+len(words):]
	}
}

// runFlags returns the flags of docker run that matter to its limits, or that take no value.
func runFlags(engine string) *pflag.FlagSet {
	flags := pflag.NewFlagSet(engine, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SetInterspersed(false)
	flags.ParseErrorsAllowlist.UnknownFlags = true // and each is taken to have a value
	for _, names := range switches {
		long, short, _ := strings.Cut(names, ":")
		flags.BoolP(long, short, false, "")
	}
	for _, limit := range limits.All() {
		if limit.Form != limits.Switch {
			flags.StringArrayP(limit.Name, limit.Short, nil, "")
		}
	}
	const others = "cgroups name entrypoint env:e env-file mount hostname:h publish:p volume:v user:u workdir:w " +
		"label:l attach:a"
	for _, names := range strings.Fields(others) {
		long, short, _ := strings.Cut(names, ":")
		flags.StringArrayP(long, short, nil, "")
	}
	return flags
}

func readRunLine(engine, text string, first Position) (*Workload, error) {
	words, err := shlex.Split(substitution.ReplaceAllLiteralString(lineContinuation.ReplaceAllString(text, " "),
		"$SUBSTITUTED"))
	if err != nil {
		return nil, fmt.Errorf("the command cannot be split into words: %w", err)
	}
	flags := runFlags(engine)
	if err := flags.Parse(words); err != nil || flags.NArg() == 0 {
		return nil, cmp.Or(err, fmt.Errorf("the command names no image; put one after the flags"))
	}
	given := Flags{}
	flags.Visit(func(flag *pflag.Flag) {
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			given.add(flag.Name, list.GetSlice()...)
		} else if flag.Value.String() == "true" {
			given.add(flag.Name, "true")
		}
	})

	// The last of a flag is the one that counts.
	find := func(pattern string) Position {
		at := first
		found := regexp.MustCompile(`(?:^|[\s"'=])()(?:`+pattern+`)`).FindAllStringSubmatchIndex(text, -1)
		if found != nil {
			at.Line += strings.Count(text[:found[len(found)-1][2]], "\n")
		}
		return at
	}
	findWord := func(word string) Position {
		at := first
		at.Line += strings.Count(text[:max(strings.LastIndex(text, word), 0)], "\n")
		return at
	}
	if err := checkWords(words, flags, func(word string) int { return findWord(word).Line }); err != nil {
		return nil, err
	}
	l := &EngineLimits{Podman: engine == "podman", Flags: limitFlags(given), At: func(flag string) Position {
		return find(`--` + flag + `[\s=]` + otherSpellings[flag])
	}}
	if err := l.validate(); err != nil {
		return nil, err
	}

	name := cmp.Or(given.last("name"), flags.Arg(0))
	c := &Container{
		Name: name, Position: first, Image: flags.Arg(0), Engine: l,
		Env: map[string]Variable{}, EnvFrom: given["env-file"] != nil,
	}
	for _, path := range given["env-file"] {
		c.Unread = append(c.Unread, "env file "+path)
	}
	for _, word := range slices.Concat(given["entrypoint"], flags.Args()[1:]) {
		c.Command = append(c.Command, Word{word, findWord(word)})
	}
	if given["entrypoint"] == nil {
		l.Misplaced = misplacedLimits(c.Command, given)
	}
	for _, pair := range given["env"] {
		key, value, known := strings.Cut(pair, "=")
		c.Env[key] = newVariable(value, known && !strings.Contains(value, "$"), findWord(key+"="))
	}
	return &Workload{Name: name, Kind: engine + " run", Position: first, Containers: []*Container{c}}, nil
}

// otherSpellings continue the pattern that finds a flag.
var otherSpellings = map[string]string{"memory": `|-m`, "cpu-shares": `|-c[\s=\d]`, "tmpfs": `|type=tmpfs`}

// limitFlags returns those of a command's flags that set a limit, with each tmpfs of --mount as --tmpfs would have it.
func limitFlags(given Flags) Flags {
	flags := Flags{}
	for _, limit := range limits.All() {
		switch {
		case limit.Name == "stop-timeout":
		case limit.Form == limits.Single:
			flags.add(limit.Name, given.last(limit.Name))
		default:
			flags.add(limit.Name, given[limit.Name]...)
		}
	}
	for _, mount := range given["mount"] {
		options := map[string]string{}
		for option := range strings.SplitSeq(mount, ",") {
			key, value, _ := strings.Cut(option, "=")
			options[key] = value
		}
		target := cmp.Or(options["target"], options["destination"], options["dst"])
		if size := options["tmpfs-size"]; options["type"] == "tmpfs" && size != "" {
			flags.add("tmpfs", target+":size="+size)
		} else if options["type"] == "tmpfs" {
			flags.add("tmpfs", target)
		}
	}
	return flags
}

var sizeWithUnit = regexp.MustCompile(`^(?i)=?\d+(\.\d+)?[kmg]b?$`)

// misplacedLimits returns the flags for limits that come straight after the image, and are not also given before it.
// Many programs have a -m of their own, so that counts only with a size such as 256m.
func misplacedLimits(args []Word, given Flags) []Word {
	var misplaced []Word
	for i, arg := range args {
		if !strings.HasPrefix(arg.Text, "-") && (i == 0 || !strings.HasPrefix(args[i-1].Text, "-")) {
			break // the program's own command begins here
		}
		name, _, _ := strings.Cut(strings.TrimPrefix(arg.Text, "--"), "=")
		if size, isShort := strings.CutPrefix(arg.Text, "-m"); isShort {
			if size == "" && i+1 < len(args) {
				size = args[i+1].Text
			}
			if sizeWithUnit.MatchString(size) {
				name = "memory"
			}
		}
		if _, isLimit := limits.Find(name); isLimit && strings.HasPrefix(arg.Text, "-") && given[name] == nil {
			misplaced = append(misplaced, arg)
		}
	}
	return misplaced
}

// checkWords refuses a command whose limits would be read as absent, although
// they may be there.
func checkWords(words []string, flags *pflag.FlagSet, line func(word string) int) error {
	image, rest := flags.Arg(0), flags.Args()[1:]
	_, err := reference.ParseAnyReference(image)
	if err != nil && (!strings.Contains(image, "$") || len(rest) > 0 && !strings.ContainsAny(image, ":/")) {
		return yamltree.Errorf(line(image), "%.80q stands where the image belongs, and what follows may be flags; "+
			"fill it in, and join lines with a backslash", image)
	}
	for _, word := range words[:len(words)-flags.NArg()] {
		name, _, _ := strings.Cut(word, "=")
		if name == "--cgroup-conf" || name == "--cgroups" {
			return yamltree.Errorf(line(name),
				"%s changes the cgroup behind the other flags, so nothing can be said; leave it out", name)
		}
		if long, ok := strings.CutPrefix(name, "--"); ok && flags.Lookup(long) == nil {
			meant := nearestName(long, "memory", "memory-swap", "cpus", "cpu-quota", "cpu-period", "cpu-shares")
			if meant != "" && long != "gpus" {
				return yamltree.Errorf(line(name), "there is no flag %s; write --%s", name, meant)
			}
		}
	}
	return nil
}

// nearestName returns the name of which a word is probably a misspelling, or "".
func nearestName(word string, names ...string) string {
	for _, name := range names {
		if distance := levenshtein.ComputeDistance(word, name); distance == 1 || distance == 2 && len(name) > 5 {
			return name
		}
	}
	return ""
}
