package manifest

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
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

func readRunLines(text string) (workloads []*Workload, err error) {
	text = comment.ReplaceAllString(text, "")
	for line := 1; ; {
		m := command.FindStringSubmatchIndex(text)
		if m == nil {
			return workloads, nil
		}
		line += strings.Count(text[:m[1]], "\n")
		words := arguments.FindString(text[m[1]:])
		w, err := readRunLine(text[m[2]:m[3]], words, line)
		if err != nil {
			return nil, yamltree.At(line, err)
		}
		workloads, line, text = append(workloads, w), line+strings.Count(words, "\n"), text[m[1]+len(words):]
	}
}

func readRunLine(engine, text string, first int) (*Workload, error) {
	words, err := shlex.Split(substitution.ReplaceAllLiteralString(lineContinuation.ReplaceAllString(text, " "),
		"$SUBSTITUTED"))
	if err != nil {
		return nil, fmt.Errorf("the command cannot be split into words: %w", err)
	}
	flags := pflag.NewFlagSet(engine, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SetInterspersed(false)
	flags.ParseErrorsAllowlist.UnknownFlags = true // and each is taken to have a value
	for _, names := range switches {
		long, short, _ := strings.Cut(names, ":")
		flags.BoolP(long, short, false, "")
	}
	given := map[string]*string{}
	lists := map[string]*[]string{}
	for _, limit := range limits.Table {
		if limit.Form == limits.List {
			lists[limit.Name] = flags.StringArray(limit.Name, nil, "")
		} else if limit.Form != limits.Switch {
			given[limit.Name] = flags.StringP(limit.Name, limit.Short, "", "")
		}
	}
	const others = "cgroups oom-score-adj name env-file hostname:h publish:p volume:v user:u workdir:w label:l attach:a"
	for names := range strings.FieldsSeq(others) {
		long, short, _ := strings.Cut(names, ":")
		given[long] = flags.StringP(long, short, "", "")
	}
	env := flags.StringArrayP("env", "e", nil, "")
	if err := flags.Parse(words); err != nil || flags.NArg() == 0 {
		return nil, cmp.Or(err, fmt.Errorf("the command names no image; put one after the flags"))
	}

	// The last of a flag is the one that counts.
	lineWith := func(pattern string) int {
		found := regexp.MustCompile(`(?:^|[\s"'=])()(?:`+pattern+`)`).FindAllStringSubmatchIndex(text, -1)
		if found == nil {
			return first
		}
		return first + strings.Count(text[:found[len(found)-1][2]], "\n")
	}
	if err := checkWords(words, flags, func(word string) int { return lineWith(regexp.QuoteMeta(word)) }); err != nil {
		return nil, err
	}
	l := EngineLimits{
		Podman:   engine == "podman",
		Cpuset:   *given["cpuset-cpus"],
		Cgroupns: *given["cgroupns"],
		Line: func(flag string) int {
			return lineWith(`--` + flag + `[\s=]` +
				map[string]string{"memory": `|-m`, "cpu-shares": `|-c[\s=\d]`}[flag])
		},
	}
	if err := l.parse(func(flag string) string { return *given[flag] }); err != nil {
		return nil, err
	}
	l.readOthers(func(flag string) []string {
		if list := lists[flag]; list != nil {
			return *list
		}
		return strings.Fields(*given[flag])
	})
	name := cmp.Or(*given["name"], flags.Arg(0))
	c := &Container{Name: name, Line: first, Engine: &l, Env: map[string]Variable{}, EnvFrom: *given["env-file"] != ""}
	for _, pair := range *env {
		key, value, known := strings.Cut(pair, "=")
		known = known && !strings.Contains(value, "$")
		if !known {
			value = ""
		}
		if strings.HasPrefix(key, "GO") {
			c.Env[key] = Variable{value, known, lineWith(regexp.QuoteMeta(key) + "=")}
		}
	}

	return &Workload{Name: name, Kind: engine + " run", Line: first, Containers: []*Container{c}}, nil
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
