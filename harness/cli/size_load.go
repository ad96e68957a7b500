package cli

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/shlex"
	"github.com/spf13/pflag"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
)

// commandLoadTimeout is how long a load command may take by default, since its length is not known.
const commandLoadTimeout = 5 * time.Minute

// loadFlags describe the load that size puts on a program: requests to a URL, or a command.
type loadFlags struct {
	url, method, body string
	headers           []string
	rate              int
	duration, warmUp  time.Duration

	command, image string
	captures       []string
}

func (l *loadFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&l.url, "url", "", "send load to this `URL`, such as http://app:8080/")
	flags.IntVar(&l.rate, "rate", 97, "requests in a second")
	flags.DurationVar(&l.duration, "duration", 12*time.Second, "length of the load that is measured")
	flags.DurationVar(&l.warmUp, "warm-up", 3*time.Second, "length of the load that comes before the measured load")
	flags.StringVar(&l.method, "method", "", "HTTP method (default GET)")
	flags.StringArrayVar(&l.headers, "header", nil, "a header of each request: `NAME: VALUE`")
	flags.StringVar(&l.body, "body", "", "body of each request")
	flags.StringVar(&l.command, "load-command", "", "run this `command` as the load, outside the measured cgroup")
	flags.StringVar(&l.image, "load-image", "", "`image` of the load command (default the program's own)")
	flags.StringArrayVar(&l.captures, "capture", nil,
		"a number for goals from the load command's output: `NAME=REGEXP`, with one group")
}

func (l *loadFlags) isGiven() bool { return l.url != "" || l.command != "" }

func (l *loadFlags) validate(flags *pflag.FlagSet) error {
	if l.url != "" && l.command != "" {
		return errors.New("--url and --load-command each give the load; keep one, or write a lab with both as steps")
	}
	for _, name := range []string{"rate", "duration", "warm-up", "method", "header", "body"} {
		if flags.Changed(name) && l.url == "" {
			return fmt.Errorf("--%s describes the load that --url names; give that too or, for a lab, change "+
				"its load step", name)
		}
	}
	for _, name := range []string{"load-image", "capture"} {
		if flags.Changed(name) && l.command == "" {
			return fmt.Errorf("--%s describes the load that --load-command runs; give that too", name)
		}
	}
	return nil
}

// steps returns the steps that put the load on a container, and how long they may take.
func (l *loadFlags) steps(container string) ([]lab.Builder, time.Duration, error) {
	if l.command != "" {
		step, err := l.commandStep(container)
		step.SetName("busy")
		return []lab.Builder{step}, commandLoadTimeout, err
	}
	address := l.url
	// The program's own localhost is where the load arrives.
	if u, err := url.Parse(address); err == nil && (u.Hostname() == "localhost" || u.Hostname() == "127.0.0.1") {
		address = strings.Replace(address, u.Hostname(), container, 1)
	}
	options := lab.LoadOptions{URL: address, Rate: l.rate, Method: l.method, Body: l.body, Headers: l.headers}
	measured := lab.LoadStep(options, l.duration)
	measured.SetName("busy")
	length := l.warmUp + l.duration
	if l.warmUp == 0 {
		return []lab.Builder{measured}, length, nil
	}
	return []lab.Builder{lab.LoadStep(options, l.warmUp), measured}, length, nil
}

func (l *loadFlags) commandStep(container string) (lab.Builder, error) {
	words, err := shlex.Split(l.command)
	isOperator := func(word string) bool { return slices.Contains([]string{"|", "&&", "||", ";", ">", "<"}, word) }
	if err != nil || len(words) == 0 || slices.ContainsFunc(words, isOperator) {
		return lab.Builder{}, fmt.Errorf("--load-command is %q; give one command with its quotes closed, or use "+
			"sh -c '...' for pipes and lists", l.command)
	}
	load := lab.CommandLoad{Image: l.image, Command: words, Target: container, Capture: map[string]string{}}
	for _, capture := range l.captures {
		name, pattern, ok := strings.Cut(capture, "=")
		if !ok {
			return lab.Builder{}, fmt.Errorf(`--capture is %q; give NAME=REGEXP, as in 'tps=tps = ([\d.]+)'`, capture)
		}
		load.Capture[name] = pattern
	}
	return lab.CommandLoadStep(load), nil
}
