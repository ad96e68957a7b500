package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/size"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/composecase"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/podcase"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// This file reads what size runs from a Compose file or a Kubernetes manifest.

// isManifest reports whether a file holds Kubernetes objects.
func isManifest(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	data, _ := yamltree.ReadFile(path, manifest.MaxSize) // whoever reads it next reports an error
	documents, _ := yamltree.Parse(data)
	for _, document := range documents {
		if yamltree.Get(document, "kind") != nil {
			return true
		}
	}
	return false
}

// readCompose returns a case that runs a service of a Compose file after those that it depends on.
func (s *sizeFlags) readCompose(
	cmd *cobra.Command, f *runFlags, caseOptions *caseFlags, path, service string,
) (sizeTarget, error) {
	c, err := composecase.Load(cmd.Context(), path, service)
	if err != nil {
		return sizeTarget{}, err
	}
	b, container := c.Builder, composecase.ContainerName(c.Service.Name)
	b.SetName(publicTarget(path))

	var errs []error
	caseOptions.set.VisitAll(func(flag *pflag.Flag) {
		switch {
		case !flag.Changed:
		case flag.Name == "timeout":
			b.SetFromFlag(flag.Name, flag.Value.String())
		case flag.Name == "memory" || flag.Name == "cpus":
			b.ChangeContainer(container, func(c *lab.Builder) { c.SetLimit(flag.Name, flag.Value.String()) })
		default:
			errs = append(errs, fmt.Errorf("--%s does not apply to a Compose file; set that in %s", flag.Name, path))
		}
	})
	if !s.load.isGiven() {
		b.SetSteps(append(b.Steps(), lab.WaitStep("not "+container+".running"))...)
		if !cmd.Flags().Changed("timeout") {
			b.SetTimeout(time.Minute)
		}
	}
	target, err := s.withLoad(cmd, f, b, container, 5*time.Minute)
	target.leftOut, target.built = c.LeftOut, c.Built
	target.place = &size.Place{File: path, Service: c.Service.Name, Present: size.PresentOfService(c.Service)}
	return target, errors.Join(append(errs, err)...)
}

// readManifest returns a case that runs one container of a manifest. The flags of try add to it, and override it.
func (s *sizeFlags) readManifest(
	cmd *cobra.Command, f *runFlags, caseOptions *caseFlags, path, container string,
) (sizeTarget, error) {
	written, outside, err := caseOptions.env.read()
	if err != nil {
		return sizeTarget{}, err
	}
	given := slices.Concat(slices.Collect(maps.Keys(written)), slices.Collect(maps.Keys(outside)))
	c, err := podcase.Load(cmd.Context(), path, container, given)
	if err != nil {
		return sizeTarget{}, err
	}
	if _, err := caseOptions.applyTo(&c.Builder); err != nil {
		return sizeTarget{}, err
	}
	c.SetName(publicTarget(path))
	s.load.hosts = []string{c.Source.Name, c.Workload}
	if !s.load.isGiven() {
		c.SetSteps()
		c.ReadyWithin = 0
	}
	target, err := s.withLoad(cmd, f, c.Builder, lab.DefaultContainer, max(time.Minute, 2*c.ReadyWithin))
	target.leftOut, target.readyWithin = c.LeftOut, c.ReadyWithin
	target.place = &size.Place{
		File: path, Container: c.Source.Name, Line: c.Source.Line, Present: size.PresentOfContainer(c.Source),
		HasUnreadEnv: c.Source.EnvFrom,
	}
	maps.Copy(outside, written)
	for _, name := range size.HeapVariables {
		if value, isGiven := outside[name]; isGiven {
			target.place.Present.Env[name] = value
		} else if v, isSet := c.Source.Env[name]; !v.Known && (isSet || c.Source.EnvFrom) {
			target.unreadVariables = append(target.unreadVariables, name)
		}
	}
	return target, err
}

// splitReference separates FILE#NAME. A file whose own name has a # is taken whole.
func splitReference(reference string) (path, name string) {
	at := strings.LastIndexByte(reference, '#')
	if _, err := os.Stat(reference); err == nil || at < 0 {
		return reference, ""
	}
	return reference[:at], reference[at+1:]
}
