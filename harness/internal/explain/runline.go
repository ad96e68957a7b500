package explain

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"github.com/google/shlex"
	"github.com/spf13/pflag"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

const runCommand = `[ \t]*(?:\$\s+)?(?:sudo\s+)?(docker|podman)\s+(?:container\s+)?(?:run|create)\s`

var (
	startsWithRun = regexp.MustCompile(`\A(?:\s*#.*\n)*\s*` + runCommand)
	// A command goes on past a line that ends in a backslash.
	runLine = regexp.MustCompile(`(?m)^` + runCommand + `((?:\\[ \t]*\r?\n|.)*)`)
	joint   = regexp.MustCompile(`\\[ \t]*\r?\n`)
	// switches are the flags of docker run and podman run that take no value.
	switches = strings.Fields(`detach:d interactive:i tty:t publish-all:P quiet:q rm init privileged read-only no-healthcheck oom-kill-disable
		sig-proxy disable-content-trust use-api-socket env-host http-proxy no-hosts no-hostname passwd read-only-tmpfs replace rmi rootfs tls-verify unsetenv-all`)
)

func isRunLine(data []byte) bool { return startsWithRun.Match(data[:min(len(data), 64<<10)]) }

func readRunLines(text string, node Node) (workloads []*Workload, err error) {
	line, counted := 1, 0
	for _, m := range runLine.FindAllStringSubmatchIndex(text, -1) {
		line, counted = line+strings.Count(text[counted:m[4]], "\n"), m[4]
		w, err := readRunLine(text[m[2]:m[3]], text[m[4]:m[5]], line, node)
		if err != nil {
			return nil, yamltree.At(line, err)
		}
		workloads = append(workloads, w)
	}
	return workloads, nil
}

func readRunLine(engine, text string, first int, node Node) (*Workload, error) {
	words, err := shlex.Split(joint.ReplaceAllString(text, " "))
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
	for _, names := range strings.Fields("memory:m memory-swap cpus cpu-quota cpu-period cpu-shares:c cpuset-cpus cgroupns oom-score-adj name env-file hostname:h publish:p volume:v user:u workdir:w label:l attach:a") {
		long, short, _ := strings.Cut(names, ":")
		given[long] = flags.StringP(long, short, "", "")
	}
	env := flags.StringArrayP("env", "e", nil, "")
	if err := flags.Parse(words); err != nil || flags.NArg() == 0 {
		return nil, cmp.Or(err, fmt.Errorf("the command names no image; put one after the flags"))
	}

	lineWith := func(word string) int { return first + strings.Count(text[:max(strings.Index(text, word), 0)], "\n") }
	l := engineLimits{podman: engine == "podman", cpuset: *given["cpuset-cpus"], namespace: *given["cgroupns"], line: func(flag string) int {
		return lineWith(cmp.Or(regexp.MustCompile(`--`+flag+`[\s=]`).FindString(text), *given[flag]))
	}}
	if err := l.parse(func(flag string) string { return *given[flag] }); err != nil {
		return nil, err
	}
	name := cmp.Or(*given["name"], flags.Arg(0))
	c := &Container{Name: name, Line: first, env: map[string]variable{}, envFrom: *given["env-file"] != ""}
	for _, pair := range *env {
		key, value, known := strings.Cut(pair, "=")
		if known = known && !strings.Contains(value, "$"); !known {
			value = ""
		}
		c.env[key] = variable{value, known, lineWith(key + "=")}
	}
	l.explain(c, node)
	return &Workload{Name: name, Kind: engine + " run", line: first, containers: []*Container{c}}, nil
}

// parse reads the numbers among the flags, from their texts.
func (l *engineLimits) parse(textOf func(flag string) string) (err error) {
	const size, whole = "a size such as 512m or 2g", "a whole number"
	read := func(flag, want string, parse func(string) error) {
		if text := textOf(flag); text != "" && err == nil && parse(text) != nil {
			err = yamltree.Errorf(l.line(flag), "%s is %.80q; write %s, with any variable filled in", flag, text, want)
		}
	}
	within := func(n *int64, least, most int64, parse func(string) (int64, error)) func(string) error {
		return func(text string) (err error) {
			if *n, err = parse(text); text == "-1" {
				*n, err = -1, nil
			}
			if err == nil && (*n < least || *n > most) {
				return strconv.ErrRange
			}
			return err
		}
	}
	integer := func(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) }
	read("memory", size, within(&l.memory, 0, 1<<50, units.RAMInBytes))
	read("memory-swap", size, within(&l.swap, -1, 1<<50, units.RAMInBytes))
	read("cpu-quota", whole+" of microseconds", within(&l.quota, -1, 1<<44, integer))
	read("cpu-period", whole+" of microseconds, up to 1000000", within(&l.period, 0, 1e6, integer))
	read("cpu-shares", whole+" up to 262144", within(&l.shares, 0, 262144, integer))
	read("oom-score-adj", whole+" from -1000 to 1000", func(text string) error {
		l.score = new(int64)
		return within(l.score, -1000, 1000, integer)(text)
	})
	read("cpus", "a number of CPUs such as 0.5", func(text string) (err error) {
		if l.cpus, err = strconv.ParseFloat(text, 64); err == nil && (math.IsNaN(l.cpus) || l.cpus < 0 || l.cpus > 1e5) {
			return strconv.ErrRange
		}
		return err
	})
	read("cpuset-cpus", "a list of CPUs such as 0-1,3", func(text string) error {
		if !cpuList.MatchString(text) {
			return strconv.ErrSyntax
		}
		return nil
	})
	return err
}

var cpuList = regexp.MustCompile(`^\d{1,4}(-\d{1,4})?(,\d{1,4}(-\d{1,4})?){0,199}$`)
