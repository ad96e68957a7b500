package lab

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// The limits on one load step.
const (
	maxRate      = 100_000
	maxRequests  = 10_000_000
	maxEndpoints = 1000
	maxWeight    = 1_000_000
)

const defaultRequestTimeout = 10 * time.Second

// loadSpec are the keys of a load step.
type loadSpec struct {
	yamltree.Position
	URL      string            `json:"url,omitzero" jsonschema:"where to send; its host is a container or pod of the case"`
	Rate     int               `json:"rate,omitzero" jsonschema:"requests in a second"`
	Duration Duration          `json:"duration,omitzero" jsonschema:"how long to send"`
	Method   string            `json:"method,omitzero" jsonschema:"GET by default"`
	Header   map[string]string `json:"header,omitzero" jsonschema:"headers of each request"`
	Body     string            `json:"body,omitzero" jsonschema:"body of each request"`
	Timeout  Duration          `json:"timeout,omitzero" jsonschema:"how long one request may take; 10s by default"`

	Requests     []requestSpec `json:"requests,omitzero" jsonschema:"several requests with their weights, in place of url"`
	RequestsFile string        `json:"requests-file,omitzero" jsonschema:"a file of requests beside the lab, in vegeta's HTTP format, in place of url"`

	StopOnError bool `json:"stop-on-error,omitzero" jsonschema:"end the load at its first failed request; those not sent count as errors"`

	Command []string           `json:"command,omitzero" jsonschema:"a command that makes the load, in place of url, rate and duration"`
	Image   string             `json:"image,omitzero" jsonschema:"the image that has the command; the target's by default"`
	Env     map[string]string  `json:"env,omitzero" jsonschema:"environment variables of the command"`
	Capture map[string]Pattern `json:"capture,omitzero" jsonschema:"values of the step to take from the command's output, each by a regular expression with one group"`
	Target  string             `json:"target,omitzero" jsonschema:"the container that the command loads; the only one by default"`
	Port    int                `json:"port,omitzero" jsonschema:"the port that has to be open before the command starts; any by default"`
}

// requestSpec is one of a load's requests.
type requestSpec struct {
	yamltree.Position
	URL    string            `json:"url,omitzero" jsonschema:"where to send it"`
	Method string            `json:"method,omitzero" jsonschema:"GET by default"`
	Header map[string]string `json:"header,omitzero" jsonschema:"its headers"`
	Body   string            `json:"body,omitzero" jsonschema:"its body"`
	Weight *int              `json:"weight,omitzero" jsonschema:"how often it is sent, against the others; 1 by default"`
}

var methodPattern = regexp.MustCompile(`^[A-Z]*$`)

func (k loadSpec) validate() error {
	if i := slices.IndexFunc(commandLoadKeys, k.Has); i >= 0 {
		return yamltree.Errorf(k.Line(commandLoadKeys[i]),
			"only a load with a command takes %s; remove that, or add a command", commandLoadKeys[i])
	}
	sources := slices.DeleteFunc([]string{"url", "requests", "requests-file"},
		func(key string) bool { return !k.Has(key) })
	switch requests := float64(k.Rate) * k.Duration.Seconds(); {
	case len(sources) > 1:
		return yamltree.Errorf(k.Line(sources[1]), "the load has both %s and %s; keep one", sources[0], sources[1])
	case len(sources) == 0 || !k.Has("rate") || !k.Has("duration"):
		return errors.New("a load needs url, rate and duration, as in load: {url: \"http://app:8080/\", rate: 97, " +
			"duration: 10s}, or else a command")
	case k.Rate < 1 || k.Rate > maxRate:
		return yamltree.Errorf(k.Line("rate"), "the rate is %d; give from 1 to %d requests a second", k.Rate, maxRate)
	case requests < 1 || requests > maxRequests:
		return yamltree.Errorf(k.Line("duration"),
			"%d a second for %v is not from 1 to %d requests; change one of them", k.Rate, k.Duration, maxRequests)
	case !k.Has("url") && (k.Has("method") || k.Has("body") || k.Has("header")):
		return errors.New("with several requests, each has its own method, header and body; move them there")
	}
	return nil
}

func (r requestSpec) endpoint() (load.Endpoint, error) {
	e := load.Endpoint{URL: r.URL, Method: r.Method, Header: r.Header, Body: r.Body, Weight: *cmp.Or(r.Weight, new(1))}
	switch {
	case !methodPattern.MatchString(r.Method):
		return e, yamltree.Errorf(r.Line("method"), "%q is not an HTTP method; write one such as POST", r.Method)
	case e.Weight < 1 || e.Weight > maxWeight:
		return e, yamltree.Errorf(r.Line("weight"), "the weight is %d; give one from 1 to %d", e.Weight, maxWeight)
	}
	for name, value := range r.Header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return e, yamltree.Errorf(r.Line("header", name),
				"the header %q cannot be sent; write Name: value, on one line", name)
		}
	}
	return e, nil
}

// endpoints returns a load's requests, wherever they are written.
func (k loadSpec) endpoints(lab *Lab) (all []load.Endpoint, err error) {
	if k.Has("requests-file") {
		return ParseRequests(k.RequestsFile, lab.readFile)
	}
	requests := k.Requests
	if k.Has("url") {
		requests = []requestSpec{{Position: k.Position, URL: k.URL, Method: k.Method, Header: k.Header, Body: k.Body}}
	}
	for _, r := range requests {
		e, err := r.endpoint()
		if err != nil {
			return nil, err
		}
		all = append(all, e)
	}
	return all, nil
}

// buildRequest fills in a ready, a get or a load, and with it the name of its target.
func (s stepSpec) buildRequest(step *Step, lab *Lab) error {
	step.Text = s.Get + s.Ready
	step.Request = load.Request{
		Endpoints: []load.Endpoint{{URL: step.Text, Weight: 1}}, UntilReady: step.Verb == Ready,
		Timeout: defaultRequestTimeout,
	}
	if step.Verb == Load {
		if err := s.Load.build(step, lab); err != nil {
			return err
		}
	}
	for _, e := range step.Request.Endpoints {
		host, err := hostOf(e.URL, step.Verb == Ready)
		if err != nil {
			return err
		}
		if step.Target = cmp.Or(step.Target, host); host != step.Target {
			return fmt.Errorf("the load goes to both %s and %s; give each host its own step", step.Target, host)
		}
	}
	return nil
}

func (k loadSpec) build(step *Step, lab *Lab) error {
	if err := k.validate(); err != nil {
		return err
	}
	endpoints, err := k.endpoints(lab)
	switch count := int(float64(k.Rate) * k.Duration.Seconds()); {
	case err != nil:
		return err
	case len(endpoints) < 1 || len(endpoints) > maxEndpoints:
		return fmt.Errorf("the load has %d requests; give from 1 to %d", len(endpoints), maxEndpoints)
	case len(endpoints) > count:
		return fmt.Errorf("%d a second for %v is too few to send each of the %d requests; raise one of them", k.Rate,
			k.Duration, len(endpoints))
	}
	step.Request = load.Request{
		Endpoints: endpoints, StopOnError: k.StopOnError,
		Rate: k.Rate, Duration: k.Duration.Duration, Timeout: cmp.Or(k.Timeout.Duration, defaultRequestTimeout),
	}
	what := endpoints[0].URL
	if len(endpoints) > 1 {
		what = fmt.Sprintf("%d endpoints", len(endpoints))
	}
	step.Text = fmt.Sprintf("%s, %d a second for %v", what, k.Rate, k.Duration)
	return nil
}

func hostOf(address string, mayBeTCP bool) (string, error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" ||
		u.Scheme != "http" && u.Scheme != "https" && (u.Scheme != "tcp" || !mayBeTCP || u.Port() == "") {
		return "", fmt.Errorf("%q is not a URL; write one such as http://app:8080/healthz", address)
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16); err != nil || port == 0 {
		return "", fmt.Errorf("the port of %q is not from 1 to 65535", address)
	}
	return u.Hostname(), nil
}
