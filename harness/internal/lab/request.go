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
	maxRate     = 100_000
	maxRequests = 10_000_000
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

	StopOnError bool `json:"stop-on-error,omitzero" jsonschema:"end the load at its first failed request; those not sent count as errors"`

	Command []string           `json:"command,omitzero" jsonschema:"a command that makes the load, in place of url, rate and duration"`
	Image   string             `json:"image,omitzero" jsonschema:"the image that has the command; the target's by default"`
	Env     map[string]string  `json:"env,omitzero" jsonschema:"environment variables of the command"`
	Capture map[string]Pattern `json:"capture,omitzero" jsonschema:"values of the step to take from the command's output, each by a regular expression with one group"`
	Target  string             `json:"target,omitzero" jsonschema:"the container that the command loads; the only one by default"`
	Port    int                `json:"port,omitzero" jsonschema:"the port that has to be open before the command starts; any by default"`
}

var methodPattern = regexp.MustCompile(`^[A-Z]*$`)

func (k loadSpec) validate() error {
	if i := slices.IndexFunc(commandLoadKeys, k.Has); i >= 0 {
		return yamltree.Errorf(k.Line(commandLoadKeys[i]),
			"only a load with a command takes %s; remove that, or add a command", commandLoadKeys[i])
	}
	switch requests := float64(k.Rate) * k.Duration.Seconds(); {
	case !k.Has("url") || !k.Has("rate") || !k.Has("duration"):
		return errors.New("a load needs url, rate and duration, as in load: {url: \"http://app:8080/\", rate: 97, " +
			"duration: 10s}, or else a command")
	case k.Rate < 1 || k.Rate > maxRate:
		return yamltree.Errorf(k.Line("rate"), "the rate is %d; give from 1 to %d requests a second", k.Rate, maxRate)
	case requests < 1 || requests > maxRequests:
		return yamltree.Errorf(k.Line("duration"),
			"%d a second for %v is not from 1 to %d requests; change one of them", k.Rate, k.Duration, maxRequests)
	case !methodPattern.MatchString(k.Method):
		return yamltree.Errorf(k.Line("method"), "%q is not an HTTP method; write one such as POST", k.Method)
	}
	for name, value := range k.Header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return yamltree.Errorf(k.Line("header", name),
				"the header %q cannot be sent; write Name: value, on one line", name)
		}
	}
	return nil
}

// buildRequest fills in a get or a load, and with it the name of its target.
func (s stepSpec) buildRequest(step *Step) error {
	step.Request, step.Text = load.Request{URL: s.Get, Timeout: defaultRequestTimeout}, s.Get
	if k := s.Load; step.Verb == Load {
		if err := k.validate(); err != nil {
			return err
		}
		step.Request = load.Request{
			URL: k.URL, Method: k.Method, Header: k.Header, Body: k.Body, StopOnError: k.StopOnError,
			Rate: k.Rate, Duration: k.Duration.Duration, Timeout: cmp.Or(k.Timeout.Duration, defaultRequestTimeout),
		}
		step.Text = fmt.Sprintf("%s, %d a second for %v", k.URL, k.Rate, k.Duration)
	}
	u, err := url.Parse(step.Request.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return fmt.Errorf("%q is not a URL; write one such as http://app:8080/healthz", step.Request.URL)
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16); err != nil || port == 0 {
		return fmt.Errorf("the port of %q is not from 1 to 65535", step.Request.URL)
	}
	step.Target = u.Hostname()
	return nil
}
