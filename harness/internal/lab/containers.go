package lab

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// maxContainers is the most containers, and the most parents, that one case may have.
const maxContainers = 64

// A Parent is a cgroup that a case makes to put containers under.
type Parent struct {
	Name string
	// Path holds the names from the outermost parent down to this one.
	Path   []string
	Limits limits.Limits
	files  [][]string
}

// FileReads returns the arguments of each call of file() on the parent.
func (p *Parent) FileReads() [][]string { return p.files }

func (c *Case) container(name string) *Container {
	if i := slices.IndexFunc(c.Containers, func(container *Container) bool { return container.name == name }); i >= 0 {
		return c.Containers[i]
	}
	return nil
}

func (c *Case) parent(name string) *Parent {
	if i := slices.IndexFunc(c.Parents, func(p *Parent) bool { return p.Name == name }); i >= 0 {
		return c.Parents[i]
	}
	return nil
}

var identifierPattern = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_]{0,31}$`)

// reserveName takes a name for a container, a parent or a step.
func (c *Case) reserveName(name string) error {
	switch {
	case !identifierPattern.MatchString(name):
		return fmt.Errorf("checks could not read the name %q; give one of up to 32 letters, digits and _, with a "+
			"letter first", name)
	case check.Reserved(name) || slices.Contains(reservedNames, name):
		return fmt.Errorf("the name %q means something else in checks; choose another", name)
	case slices.Contains(c.names, name):
		return fmt.Errorf("the case has two things named %q; rename one", name)
	}
	c.names = append(c.names, name)
	return nil
}

// IsValidName reports whether a container, a parent or a step may have a name.
func IsValidName(name string) bool { return new(Case).reserveName(name) == nil }

// reservedNames are the words that begin paths in checks. A container or a step may have the name of a metric. That is
// not ambiguous, because their names are followed by a dot.
var reservedNames = strings.Fields("base host params reported file pod pods node evicted endpoints")

// buildContainers makes the case's parents and containers. The case's own keys are
// the defaults of its containers.
func (c *Case) buildContainers(spec caseSpec) error {
	if spec.Cluster != nil {
		return c.buildCluster(spec)
	}
	if spec.Has("manifests") {
		return yamltree.Errorf(spec.Line("manifests"), "manifests need a cluster; add cluster: {nodes: 1}")
	}
	if len(spec.Containers) > maxContainers || len(spec.Parents) > maxContainers {
		return yamltree.Errorf(spec.Line(), "the case has more than %d containers or parents; use fewer", maxContainers)
	}
	if err := c.buildParents(spec); err != nil {
		return err
	}
	declared := yamltree.Get(spec.Node(), "containers")
	if declared == nil || len(declared.Content) == 0 {
		declared = yamltree.Nest([]string{DefaultContainer}, &yaml.Node{Kind: yaml.MappingNode, Line: spec.Line()})
	}
	for key, own := range yamltree.Pairs(declared) {
		if yamltree.IsNull(own) {
			continue
		}
		var merged caseSpec
		node, err := c.withLimitsFrom(mergeCase(spec.Node(), own))
		if err == nil {
			err = cmp.Or(c.reserveName(key.Value), yamltree.Decode(node, &merged))
		}
		if err != nil {
			return yamltree.At(key.Line, err)
		}
		container := &merged.Container
		container.name = key.Value
		if err := cmp.Or(container.locate(c.Lab.dir), container.validate(),
			c.knownParent(container.Limits)); err != nil {
			return err
		}
		c.Containers = append(c.Containers, container)
	}
	if c.Containers == nil {
		return yamltree.Errorf(declared.Line, "every container is null, so there is nothing to run; keep one")
	}
	runsImage := slices.ContainsFunc(c.Containers, func(container *Container) bool { return container.Image != "" })
	if i := slices.IndexFunc(c.Containers, (*Container).RunsHealthcheck); i >= 0 && !runsImage {
		return yamltree.Errorf(c.Containers[i].Line("healthcheck"),
			"only an image can have a HEALTHCHECK, and the case runs none; remove healthcheck")
	}
	return nil
}

func (c *Case) buildParents(spec caseSpec) error {
	for key := range yamltree.Pairs(yamltree.Get(spec.Node(), "parents")) {
		l, given := spec.Parents[key.Value]
		if !given {
			continue
		}
		err := cmp.Or(c.reserveName(key.Value), l.RequireOnly("a parent",
			append([]string{"cgroup-parent"}, adjustableLimits()...)), validateLimits(l, false))
		if err != nil {
			return yamltree.At(key.Line, err)
		}
		c.Parents = append(c.Parents, &Parent{Name: key.Value, Limits: l})
	}
	for _, p := range c.Parents {
		for above := p; above != nil; above = c.parent(above.Limits.CgroupParent) {
			if slices.Contains(p.Path, above.Name) {
				return yamltree.Errorf(p.Limits.Line("cgroup-parent"),
					"the parents %s form a cycle; remove one cgroup-parent", strings.Join(p.Path, ", "))
			}
			p.Path = slices.Insert(p.Path, 0, above.Name)
		}
		if err := c.knownParent(p.Limits); err != nil {
			return err
		}
	}
	slices.SortStableFunc(c.Parents, func(a, b *Parent) int { return len(a.Path) - len(b.Path) })
	return nil
}

// knownParent keeps a lab from putting anything under a cgroup that is not its own.
func (c *Case) knownParent(l limits.Limits) error {
	if l.CgroupParent == "" || c.parent(l.CgroupParent) != nil {
		return nil
	}
	var names []string
	for _, p := range c.Parents {
		names = append(names, p.Name)
	}
	return yamltree.Errorf(l.Line("cgroup-parent"), "%w (cgroup-parent names one of the case's parents)",
		suggest.Unknown("parent", l.CgroupParent, names))
}

// NeedsHelper reports whether the case writes to cgroups itself, not by an engine.
func (c *Case) NeedsHelper() bool {
	return len(c.Parents) > 0 ||
		slices.ContainsFunc(c.AllLimits(), func(l limits.Limits) bool { return len(l.CgroupConf) > 0 })
}

// AllLimits returns the limits of the case's containers, parents and updates.
func (c *Case) AllLimits() (all []limits.Limits) {
	for _, container := range c.Containers {
		all = append(all, container.Limits)
	}
	for _, p := range c.Parents {
		all = append(all, p.Limits)
	}
	for _, step := range c.Steps {
		for _, change := range step.Changes {
			all = append(all, change.Limits)
		}
	}
	return all
}

// Controllers returns the cgroup controllers that enforce the case's limits.
func (c *Case) Controllers() (controllers []string) {
	for _, l := range c.AllLimits() {
		controllers = append(controllers, l.Controllers()...)
	}
	for _, container := range c.LoadContainers() {
		controllers = append(controllers, container.Limits.Controllers()...)
	}
	return controllers
}

var (
	variablePattern = regexp.MustCompile(`^[^=\x00\s]+$`)
	userPattern     = regexp.MustCompile(`^\w[\w.-]*(:\w[\w.-]*)?$`)
)

func (c *Container) validate() error {
	if !c.HasAgent() && len(c.Limits.CgroupConf) > 0 {
		return yamltree.Errorf(c.Line("init"),
			"cgroup-conf needs the agent, to hold the program back until it is written; remove init: false")
	}
	if !c.HasAgent() && c.TrackGrowth {
		return yamltree.Errorf(c.Line("init"), "track-growth needs the agent; remove init: false")
	}
	if command := c.OwnCommand(); c.Entrypoint != nil && (len(command) == 0 || command[0] == "") {
		return yamltree.Errorf(c.Line("entrypoint"),
			"the entrypoint is empty, which also drops the image's CMD; name a program in entrypoint or in args")
	}
	if c.User != "" && !userPattern.MatchString(c.User) {
		return yamltree.Errorf(c.Line("user"), "%q is not a user; write one such as nobody or 1000:1000", c.User)
	}
	if c.Workdir != "" && !path.IsAbs(c.Workdir) {
		return yamltree.Errorf(c.Line("workdir"), "the workdir %q is not absolute; write one such as /app", c.Workdir)
	}
	for name := range c.Env {
		if !variablePattern.MatchString(name) {
			return yamltree.Errorf(c.Line("env", name), "%q is not the name of a variable; write NAME: value", name)
		}
	}
	for name := range c.Capture {
		if !identifierPattern.MatchString(name) {
			return yamltree.Errorf(c.Line("capture", name),
				"checks could not read reported.%s; give a name of letters, digits and _", name)
		}
	}
	return validateLimits(c.Limits, c.HasAgent())
}

// setByAllContainers returns a value that a case's containers give at path, if they all do.
func setByAllContainers(spec *yaml.Node, path ...string) (value *yaml.Node) {
	for _, container := range yamltree.Pairs(yamltree.Get(spec, "containers")) {
		value = yamltree.Get(container, path...)
		if value == nil || value.Kind == yaml.MappingNode {
			return nil
		}
	}
	return value
}
