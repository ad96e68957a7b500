package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/composecase"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/runner"
)

// A sizeTarget is what size runs: a case, and the container in it to size.
type sizeTarget struct {
	spec      *lab.Case
	container string
	// leftOut lists what a Compose file asks for that the case does not have.
	leftOut []string
}

// readTarget returns the one case that the command line describes.
func (s *sizeFlags) readTarget(
	cmd *cobra.Command, f *runFlags, caseOptions *caseFlags, args []string,
) (sizeTarget, error) {
	written, outside, err := caseOptions.env.read()
	if written["GOMEMLIMIT"] != "" || outside["GOMEMLIMIT"] != "" {
		return sizeTarget{}, errors.New("size chooses GOMEMLIMIT itself; leave it out")
	}
	if err != nil {
		return sizeTarget{}, err
	}
	builder, words, err := caseOptions.builder(args[0], args[1:])
	if err != nil {
		return sizeTarget{}, err
	}
	describesProgram := func(word string) bool { return !strings.HasPrefix(word, "--env") }
	ext := strings.ToLower(filepath.Ext(args[0]))
	isFile := ext == ".yaml" || ext == ".yml"
	isLab := (isFile || slices.Contains(lab.Shipped(), args[0])) && lab.SourceKey(args[0]) != "workload"
	switch {
	case composecase.IsCompose(args[0]) && len(args) > 1:
		return sizeTarget{}, errors.New("a Compose file says itself what to run; put the arguments in its command")
	case composecase.IsCompose(args[0]):
		return s.readCompose(cmd, f, caseOptions, args[0])
	case s.service != "":
		return sizeTarget{}, fmt.Errorf("--service is for a Compose file, and %s is none; leave it out", args[0])
	case !isLab:
		builder.SetName(publicTarget(args[0]))
		return s.withLoad(cmd, f, builder, lab.DefaultContainer, time.Minute)
	case slices.ContainsFunc(words, describesProgram) || len(args) > 1 || s.load.isGiven():
		return sizeTarget{}, errors.New(
			"a lab says itself what to run and how to load it; put those flags and arguments in the lab")
	}
	labs, err := caseOptions.env.readLabs(args, f.options)
	if err != nil {
		return sizeTarget{}, err
	}
	c, err := selectOneCase(labs, f.glob)
	return sizeTarget{spec: c, container: s.container}, err
}

// readCompose returns a case that runs a service of a Compose file after those that it depends on.
func (s *sizeFlags) readCompose(
	cmd *cobra.Command, f *runFlags, caseOptions *caseFlags, path string,
) (sizeTarget, error) {
	b, leftOut, err := composecase.Load(cmd.Context(), path, s.service)
	if err != nil {
		return sizeTarget{}, err
	}
	b.SetName(publicTarget(path))
	names := b.ContainerNames()
	container := names[len(names)-1]

	var errs []error
	caseOptions.set.VisitAll(func(flag *pflag.Flag) {
		switch {
		case !flag.Changed:
		case flag.Name == "timeout":
			b.SetFromFlag(flag.Name, flag.Value.String())
		case flag.Name == "memory":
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
	target.leftOut = leftOut
	return target, errors.Join(append(errs, err)...)
}

// withLoad completes a case with the load that the flags describe. Its timeout allows so long for starting.
func (s *sizeFlags) withLoad(
	cmd *cobra.Command, f *runFlags, b lab.Builder, container string, startup time.Duration,
) (sizeTarget, error) {
	if s.container != "" {
		return sizeTarget{}, errors.New("--container is for a lab that has several containers; leave it out")
	}
	b.SetNoChecks()
	if s.load.isGiven() {
		steps, length, err := s.load.steps(container)
		if err != nil {
			return sizeTarget{}, err
		}
		b.SetSteps(append(b.Steps(), steps...)...)
		if !cmd.Flags().Changed("timeout") {
			b.SetTimeout(startup + length)
		}
	}
	l, err := lab.Build("size", f.options, b)
	if err != nil {
		return sizeTarget{}, err
	}
	c, err := selectOneCase([]*lab.Lab{l}, f.glob)
	return sizeTarget{spec: c, container: container}, err
}

func selectOneCase(labs []*lab.Lab, glob string) (*lab.Case, error) {
	cases, err := runner.Select(labs, glob)
	if err != nil {
		return nil, err
	}
	matches := result.Matcher(glob)
	cases = slices.DeleteFunc(cases, func(c *lab.Case) bool { return !matches(c.Lab.Name, c.Name, c.ID()) })
	if len(cases) > 1 {
		return nil, fmt.Errorf("size takes one case, and there are %d; choose with --case, as in --case %q",
			len(cases), cases[0].ID())
	}
	return cases[0], nil
}
