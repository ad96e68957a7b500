package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/size"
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
	// place is nil unless the container is from a Compose file or a manifest.
	place *size.Place
	// readyWithin is how long its probes let it take to start, or 0.
	readyWithin time.Duration
	// built holds the services of a Compose file that have only build, by their images.
	built map[string]string
	// unreadVariables are the heap variables that a manifest may set from elsewhere.
	unreadVariables []string
}

// readTarget returns the one case that the command line describes.
func (s *sizeFlags) readTarget(
	cmd *cobra.Command, f *runFlags, caseOptions *caseFlags, args []string,
) (sizeTarget, error) {
	written, outside, err := caseOptions.env.read()
	if written["GOMEMLIMIT"]+outside["GOMEMLIMIT"] != "" && !s.verify {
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
	path, name := splitReference(args[0])
	isCompose := composecase.IsCompose(path)
	switch {
	case (isCompose || isManifest(path)) && len(args) > 1:
		return sizeTarget{}, fmt.Errorf("%s says itself what to run; put the arguments in its command", path)
	case isCompose && name != "" && cmp.Or(s.service, name) != name:
		return sizeTarget{}, fmt.Errorf("both %s and --service %s name a service; keep one", args[0], s.service)
	case isCompose:
		return s.readCompose(cmd, f, caseOptions, path, cmp.Or(name, s.service))
	case s.service == "" && isManifest(path):
		return s.readManifest(cmd, f, caseOptions, path, name)
	case name != "":
		return sizeTarget{}, fmt.Errorf("%s is no manifest or Compose file that can be read; check its path, and "+
			"see what cgrouplab explain says of it", path)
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
