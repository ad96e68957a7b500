// Package composecase turns a service of a Compose project, and all that it depends on, into a case of a lab.
//
// The case never mounts a host path, publishes a port or grants a privilege. Whatever it does not take from the project
// is listed for the user, since the service may behave differently without it.
package composecase

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// caseTimeout leaves time for the dependencies to start, and for a load.
const caseTimeout = 5 * time.Minute

// A Case starts a service after its dependencies. The service is the last of its containers, and has no memory or CPU
// limit. It has no name and no checks yet.
type Case struct {
	lab.Builder
	Service types.ServiceConfig
	// LeftOut has a sentence for each thing that it does not take from the project.
	LeftOut []string
	// Built holds the services that have only build, by the image that Compose makes of each.
	Built map[string]string
}

// Load returns the case of a service, which may be "" if the project has just one.
func Load(ctx context.Context, file, service string) (Case, error) {
	c, err := load(ctx, file, service)
	return c, yamltree.In(file, err)
}

func load(ctx context.Context, file, service string) (Case, error) {
	compose, err := manifest.LoadCompose(ctx, file)
	if err != nil {
		return Case{}, err
	}
	project := compose.Project
	if service, err = chooseService(project, service); err != nil {
		return Case{}, err
	}
	services := startOrder(project, service, nil)
	if err := requireDistinctNames(services); err != nil {
		return Case{}, err
	}
	steps, err := startSteps(project, services)
	if err != nil {
		return Case{}, err
	}

	b := lab.Builder{Dir: project.WorkingDir}
	b.SetNetwork()
	b.SetTimeout(caseTimeout)
	leftOut := leftOutOfProject(project, file, services, compose.Unset)
	aliases, built := aliasesOf(services), map[string]string{}
	for _, s := range services {
		if s.Image == "" { // the loader has made sure that it has build
			s.Image = project.Name + "-" + s.Name
			built[s.Image] = s.Name
		}
		c := converter{project: compose, whole: &b, service: s, isDependency: s.Name != service}
		if err := c.convert(aliases[s.Name]); err != nil {
			return Case{}, err
		}
		b.AddContainer(ContainerName(s.Name), c.container)
		leftOut = append(leftOut, c.leftOut...)
	}
	b.SetSteps(steps...)
	return Case{Builder: b, Service: project.Services[service], LeftOut: leftOut, Built: built}, nil
}

func chooseService(project *types.Project, service string) (string, error) {
	names := project.ServiceNames()
	switch {
	case len(names) == 0:
		return "", errors.New("there are no services; add one")
	case service != "":
		return service, suggest.OneOf("service", service, names...)
	case len(names) > 1:
		return "", fmt.Errorf("there are several services; choose one of %s with --service", strings.Join(names, ", "))
	}
	return names[0], nil
}

func leftOutOfProject(project *types.Project, file string, started []types.ServiceConfig, unset []string) []string {
	var leftOut []string
	if note := manifest.NotMerged(file); note != "" {
		leftOut = append(leftOut, note)
	}
	for _, name := range unset {
		leftOut = append(leftOut, fmt.Sprintf("The variable %s is not set, so it counts as empty.", name))
	}
	others := slices.DeleteFunc(project.ServiceNames(), func(name string) bool { return hasService(started, name) })
	if len(others) > 0 {
		leftOut = append(leftOut, fmt.Sprintf("Services that %s does not depend on are not started: %s.",
			started[len(started)-1].Name, strings.Join(others, ", ")))
	}
	return leftOut
}

func hasService(services []types.ServiceConfig, name string) bool {
	return slices.ContainsFunc(services, func(s types.ServiceConfig) bool { return s.Name == name })
}

var composeFileName = regexp.MustCompile(`(^|/)(docker-)?compose(\.[^/]+)?\.ya?ml$`)

// IsCompose reports whether a file is a Compose file rather than a lab. If it is not valid YAML, its name decides, so
// that the right reader reports the mistake.
func IsCompose(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	data, _ := os.ReadFile(path) // whoever reads it next reports the error
	docs, err := yamltree.Parse(data)
	if err != nil || len(docs) == 0 {
		return composeFileName.MatchString(path)
	}
	has := func(key string) bool { return yamltree.Get(docs[0], key) != nil }
	return !has("cases") && (has("services") || has("include"))
}
