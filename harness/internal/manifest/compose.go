package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/dotenv"
	compose "github.com/compose-spec/compose-go/v2/template"
	"github.com/sirupsen/logrus"
	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// composeKeys holds, for each flag of docker run, the keys of a service that set it.
var composeKeys = func() map[string][]string {
	keys := map[string][]string{"oom-score-adj": {"oom_score_adj"}}
	for _, limit := range limits.Table {
		if limit.ComposeKeys != nil {
			keys[limit.Name] = limit.ComposeKeys
		}
	}
	return keys
}()

var defaultName = regexp.MustCompile(`^((?:.*/)?(?:docker-)?compose)\.ya?ml$`)

// maxExtends bounds a chain of services that extend one another.
const maxExtends = 32

// A project is a Compose file, with the variables that Compose would have.
type project struct {
	services  *yaml.Node
	variables map[string]string
}

func readCompose(file string, doc *yaml.Node) (workloads []*Workload, err error) {
	p := project{services: yamltree.Get(doc, "services"), variables: map[string]string{}}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		p.variables[name] = value
	}
	if path := filepath.Join(filepath.Dir(file), ".env"); isFile(path) {
		saved, err := dotenv.GetEnvFromFile(p.variables, []string{path})
		if err != nil {
			return nil, err
		}
		maps.Copy(saved, p.variables)
		p.variables = saved
	}
	if include := yamltree.Get(doc, "include"); include != nil {
		return nil, yamltree.Errorf(include.Line, "it includes other files; pipe docker compose config into explain -")
	}
	m := defaultName.FindStringSubmatch(file)
	if m != nil && (isFile(m[1]+".override.yaml") || isFile(m[1]+".override.yml")) {
		return nil, errors.New("an override file lies beside it, which Compose would merge; pipe docker compose " +
			"config into explain -")
	}
	logrus.SetOutput(io.Discard) // the library would warn of each variable that is unset
	for name, service := range yamltree.Pairs(p.services) {
		c, err := p.container(name, service)
		if err != nil {
			return nil, err
		}
		workloads = append(workloads, &Workload{
			Name: name.Value, Kind: "service", Line: name.Line, Containers: []*Container{c},
		})
	}
	if workloads == nil {
		return nil, yamltree.Errorf(p.services.Line,
			"services is not a map of services by name; is this a Compose file?")
	}
	return workloads, nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// extendsChain returns a service and those that it extends, the nearest first.
func (p project) extendsChain(service *yaml.Node) ([]*yaml.Node, error) {
	for all := []*yaml.Node{service}; ; all = append(all, service) {
		extends := yamltree.Get(service, "extends")
		if extends == nil {
			return all, nil
		}
		name := cmp.Or(extends.Value, textOf(extends, "service"))
		service = yamltree.Get(p.services, name)
		if service == nil || textOf(extends, "file") != "" || len(all) > maxExtends {
			return nil, yamltree.Errorf(extends.Line, "it extends %q, which is not a service of this file, or "+
				"extends itself; pipe docker compose config into explain -", name)
		}
	}
}

// expand fills in a value's variables, and reports whether all were set.
func (p project) expand(text string) (string, bool) {
	filled, err := compose.SubstituteWithOptions(text, func(name string) (string, bool) {
		value, set := p.variables[name]
		return value, set
	}, compose.WithoutLogging)
	// If one that is unset counts, the result depends on what it would be.
	unset := func(v compose.Variable) bool {
		_, set := p.variables[v.Name]
		return !set && v.DefaultValue == "" && !strings.Contains(text, v.Name+":-}") &&
			!strings.Contains(text, v.Name+"-}")
	}
	return filled, err == nil && !slices.ContainsFunc(
		slices.Collect(maps.Values(compose.ExtractVariables(map[string]any{"": text}, nil))), unset)
}

func (p project) container(name, service *yaml.Node) (*Container, error) {
	if err := checkKeys(name, service); err != nil {
		return nil, err
	}
	chain, err := p.extendsChain(service)
	if err != nil {
		return nil, err
	}
	source := func(flag string) *yaml.Node {
		for _, s := range chain {
			for _, key := range composeKeys[flag] {
				n := yamltree.Get(s, strings.Split(key, ".")...)
				if n != nil && !yamltree.IsNull(n) && n.Tag != "!reset" {
					return n
				}
			}
		}
		return yamltree.Text("", name.Line)
	}
	value := func(flag string) string {
		text := source(flag).Value
		if length, err := time.ParseDuration(text); err == nil && (flag == "cpu-quota" || flag == "cpu-period") {
			return fmt.Sprint(length.Microseconds())
		}
		if filled, known := p.expand(text); known && source(flag).Kind == yaml.ScalarNode {
			return filled
		}
		return cmp.Or(text, "a list or map")
	}
	l := EngineLimits{
		Cpuset:   value("cpuset-cpus"),
		Cgroupns: value("cgroupns"),
		Line:     func(flag string) int { return source(flag).Line },
	}
	if err := l.parse(value); err != nil {
		return nil, err
	}
	l.readOthers(func(flag string) []string { return p.flagValues(source(flag)) })

	c := &Container{Name: name.Value, Line: name.Line, Env: map[string]Variable{}, Engine: &l}
	for _, s := range slices.Backward(chain) {
		c.EnvFrom = c.EnvFrom || yamltree.Get(s, "env_file") != nil
		p.addVariables(c, yamltree.Get(s, "environment"))
	}

	return c, nil
}

// flagValues returns a key's value as docker run's flag would have it. A map holds ulimits, and a list device rates.
func (p project) flagValues(n *yaml.Node) []string {
	var values []string
	if n.Value != "" {
		values = []string{n.Value}
	}
	for name, limit := range yamltree.Pairs(n) {
		values = append(values, name.Value+"="+cmp.Or(limit.Value, textOf(limit, "soft")+":"+textOf(limit, "hard")))
	}
	for _, device := range yamltree.Items(n) {
		values = append(values, textOf(device, "path")+":"+textOf(device, "rate"))
	}
	for i, text := range values {
		if filled, known := p.expand(text); known {
			values[i] = filled
		}
	}
	return values
}

// checkKeys refuses what would otherwise be read as a service without limits.
func checkKeys(name, service *yaml.Node) error {
	resources := yamltree.Get(service, "resources")
	if service.Kind != yaml.MappingNode || resources != nil || yamltree.Get(service, "enabled") != nil {
		return yamltree.Errorf(name.Line,
			"%s is no Compose service; if these are a chart's values, pipe helm template into explain -", name.Value)
	}
	for path, names := range map[string][]string{
		"": {"mem_limit", "memswap_limit", "cpu_quota", "cpu_period", "cpu_shares", "deploy"}, "deploy": {"resources"},
		"deploy.resources": {"limits"}, "deploy.resources.limits": {"memory", "cpus"},
	} {
		for key := range yamltree.Pairs(yamltree.Get(service,
			strings.FieldsFunc(path, func(r rune) bool { return r == '.' })...)) {
			if meant := nearestName(key.Value, names...); meant != "" && key.Value != "develop" {
				return yamltree.Errorf(key.Line, "Compose knows no key %s here; write %s", key.Value, meant)
			}
		}
	}
	for _, keys := range composeKeys {
		long, short := textOf(service, strings.Split(keys[0], ".")...), textOf(service, keys[len(keys)-1])
		if long != "" && short != "" && !strings.EqualFold(long, short) {
			return yamltree.Errorf(yamltree.LineOf(service, keys[1]), "%s is %s and %s is %s; keep one",
				keys[0], long, keys[1], short)
		}
	}
	return nil
}

func (p project) addVariables(c *Container, environment *yaml.Node) {
	add := func(name, text string, given bool, line int) {
		if !given {
			text = fmt.Sprintf("${%s}", name)
		}
		value, known := p.expand(text)
		if !known {
			value = ""
		}
		c.Env[name] = Variable{value, known, line}
	}
	for key, value := range yamltree.Pairs(environment) {
		add(key.Value, value.Value, !yamltree.IsNull(value), key.Line)
	}
	for _, item := range yamltree.Items(environment) {
		name, text, given := strings.Cut(item.Value, "=")
		add(name, text, given, item.Line)
	}
}
