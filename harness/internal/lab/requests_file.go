package lab

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
)

var (
	lineEnd     = regexp.MustCompile(`\r\n?|\n`)
	requestLine = regexp.MustCompile(`^([A-Za-z]+)\s+(\S+)$`)
	// vegeta has no weights, and takes this line for a comment.
	weightLine = regexp.MustCompile(`(?i)^#+\s*weights?\s*(?:[:=]\s*(.*)|(\d.*))$`)
)

// ParseRequests reads a file in vegeta's HTTP format. The path of a body is relative to that file.
func ParseRequests(name string, read func(name string) ([]byte, error)) ([]load.Endpoint, error) {
	data, err := read(name)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	}
	if err != nil {
		return nil, err
	}
	p := requestsParser{read: func(body string) ([]byte, error) {
		if !filepath.IsAbs(body) {
			body = filepath.Join(filepath.Dir(name), body)
		}
		return read(body)
	}}
	for i, line := range lineEnd.Split(string(data), -1) {
		if err := p.add(strings.TrimSpace(line)); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, i+1, err)
		}
	}
	switch {
	case p.weight > 0:
		return nil, fmt.Errorf("%s: the last weight has no request after it; put each weight above its request", name)
	case p.endpoints == nil:
		return nil, fmt.Errorf("%s has no request; write one on each line, as in GET http://app:8080/", name)
	}
	return p.endpoints, nil
}

type requestsParser struct {
	read      func(name string) ([]byte, error)
	endpoints []load.Endpoint
	// weight is that of the next request, or 0.
	weight int
}

func (p *requestsParser) add(line string) error {
	if m := weightLine.FindStringSubmatch(line); m != nil {
		text := m[1] + m[2]
		weight, err := strconv.Atoi(text)
		if err != nil || weight < 1 || weight > maxWeight || p.weight > 0 {
			return fmt.Errorf("the weight is %q; give each request one whole number from 1 to %d", text, maxWeight)
		}
		p.weight = weight
		return nil
	}
	if line == "" || strings.HasPrefix(line, "#") {
		return nil
	}
	if m := requestLine.FindStringSubmatch(line); m != nil {
		if len(p.endpoints) == maxEndpoints {
			return fmt.Errorf("there are more than %d requests; give the common ones a weight", maxEndpoints)
		}
		e := load.Endpoint{Method: strings.ToUpper(m[1]), URL: m[2], Weight: max(p.weight, 1)}
		p.endpoints, p.weight = append(p.endpoints, e), 0
		_, err := hostOf(e.URL, false)
		return err
	}
	name, value, isHeader := strings.Cut(line, ":")
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	isHeader = isHeader && httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value) &&
		!strings.HasPrefix(value, "//") // a URL without its method
	file, isBody := strings.CutPrefix(line, "@")
	if p.endpoints == nil || p.weight > 0 || !isHeader && !isBody {
		return fmt.Errorf("%.60q is not expected here; write METHOD URL, and below it any Name: value and @BODY-FILE",
			line)
	}
	e := &p.endpoints[len(p.endpoints)-1]
	if isBody {
		return p.readBody(e, strings.TrimSpace(file))
	}
	if e.Header == nil {
		e.Header = map[string]string{}
	}
	if name = http.CanonicalHeaderKey(name); e.Header[name] != "" {
		value = e.Header[name] + ", " + value
	}
	e.Header[name] = value
	return nil
}

func (p *requestsParser) readBody(e *load.Endpoint, file string) error {
	body, err := p.read(file)
	if e.Body = string(body); err == nil && !utf8.Valid(body) {
		return fmt.Errorf("the body in %s is not text; send it with a load command", file)
	}
	return err
}
