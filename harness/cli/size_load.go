package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/shlex"
	"github.com/spf13/pflag"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// commandLoadTimeout is how long a load command may take by default, since its length is not known.
const commandLoadTimeout = 5 * time.Minute

// loadFlags describe the load that size puts on a program: requests to a URL, or a command.
type loadFlags struct {
	urls, headers              []string
	requestsFile, method, body string
	// hosts holds further names by which a URL may mean the program.
	hosts            []string
	rate             int
	duration, warmUp time.Duration

	command, image string
	captures       []string
}

func (l *loadFlags) add(flags *pflag.FlagSet) {
	flags.StringArrayVar(&l.urls, "url", nil, "send load to this `URL`, such as http://app:8080/; may be repeated")
	flags.StringVar(&l.requestsFile, "requests", "",
		"send the weighted requests in this `file`, in vegeta's HTTP format")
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

func (l *loadFlags) sendsRequests() bool { return l.urls != nil || l.requestsFile != "" }

func (l *loadFlags) isGiven() bool { return l.sendsRequests() || l.command != "" }

func (l *loadFlags) validate(flags *pflag.FlagSet) error {
	if l.sendsRequests() && l.command != "" {
		return errors.New("--url and --load-command each give the load; keep one, or write a lab with both as steps")
	}
	for _, name := range []string{"rate", "duration", "warm-up", "method", "header", "body"} {
		isOfURL := name == "method" || name == "body"
		if flags.Changed(name) && (!l.sendsRequests() || isOfURL && l.urls == nil) {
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
	endpoints, err := l.endpoints(container)
	if err != nil {
		return nil, 0, err
	}
	var steps []lab.Builder
	// A URL that is none is reported for the load.
	if u, err := url.Parse(endpoints[0].URL); err == nil && u.Hostname() != "" && ports[u.Scheme] != "" {
		steps = append(steps, lab.ReadyStep("tcp://"+net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), ports[u.Scheme]))))
	}
	if l.warmUp > 0 {
		steps = append(steps, lab.LoadStep(endpoints, l.rate, l.warmUp))
	}
	measured := lab.LoadStep(endpoints, l.rate, l.duration)
	measured.SetName("busy")
	return append(steps, measured), l.warmUp + l.duration, nil
}

var ports = map[string]string{"http": "80", "https": "443"}

func (l *loadFlags) endpoints(container string) (endpoints []load.Endpoint, err error) {
	if l.requestsFile != "" {
		const maxSize = 1 << 20
		read := func(name string) ([]byte, error) { return yamltree.ReadFile(name, maxSize) }
		if endpoints, err = lab.ParseRequests(l.requestsFile, read); err != nil {
			return nil, fmt.Errorf("--requests: %w", err)
		}
	}
	for _, address := range l.urls {
		endpoints = append(endpoints, load.Endpoint{URL: address, Method: l.method, Body: l.body, Weight: 1})
	}
	for i, e := range endpoints {
		// The program's own localhost is where the load arrives.
		own := append([]string{"localhost", "127.0.0.1"}, l.hosts...)
		if u, err := url.Parse(e.URL); err == nil && slices.Contains(own, u.Hostname()) {
			at := strings.Index(e.URL, u.Host)
			endpoints[i].URL = e.URL[:at] + container + e.URL[at+len(u.Hostname()):]
		}
		endpoints[i].Header = map[string]string{}
		for _, header := range l.headers {
			name, value, _ := strings.Cut(header, ":")
			endpoints[i].Header[name] = strings.TrimSpace(value)
		}
		maps.Copy(endpoints[i].Header, e.Header)
	}
	return endpoints, nil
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
