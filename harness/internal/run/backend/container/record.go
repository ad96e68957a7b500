package container

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
)

// record returns what a run's record keeps of the container.
func (c *container) record() result.Container {
	r := c.observer.Record()
	r.ImageDigest, r.ImageEnv = c.program.digest, c.program.image.Env
	r.Request = backend.RequestOf(c.spec)
	r.Command = c.backend.runCommand(c.spec, c.program, c.sandbox.spec.Network)
	if c.program.image.Healthcheck != nil && c.spec.Healthcheck == nil && !c.hasHealthyStep() {
		r.Warnings = append(r.Warnings, fmt.Sprintf(
			"the HEALTHCHECK of %s was not run, as in Kubernetes; to run it as docker run does, set healthcheck: true",
			c.spec.Image))
	}
	return r
}

// runCommand returns the docker run or podman run line that starts the same container without cgrouplab. In a
// shared network, the word NETWORK stands for the container that holds it.
func (b *Backend) runCommand(spec *lab.Container, p program, sharesNetwork bool) string {
	info := b.engine.Info
	words := []string{info.Host.Engine, "run", "--rm"}
	if spec.HasAgent() {
		words = append(words, "--init")
	}
	if sharesNetwork {
		words = append(words, "--network=container:NETWORK")
	} else {
		words = append(words, "--network=none")
	}
	if spec.User != "" {
		words = append(words, "--user="+spec.User)
	}
	if spec.Workdir != "" {
		words = append(words, "--workdir="+spec.Workdir)
	}
	// The shipped workloads are the same with and without this, but an image may hold setuid programs.
	if spec.Image != "" && !info.Snap {
		words = append(words, "--security-opt=no-new-privileges")
	}
	if p.image.Healthcheck != nil && !spec.RunsHealthcheck() {
		words = append(words, "--no-healthcheck")
	}
	words = append(words, b.onDisk(spec.Limits).Flags()...)
	for _, target := range slices.Sorted(maps.Keys(spec.Files)) {
		words = append(words, "-v", "./"+path.Clean(spec.Files[target])+":"+target+":ro")
	}
	for _, variable := range backend.Environ(backend.RequestOf(spec).Env) {
		words = append(words, "-e", variable)
	}
	args := spec.Args
	// The flag takes one word, so any others go after the image.
	if command := spec.OwnCommand(); command != nil {
		words, args = append(words, "--entrypoint="+command[0]), command[1:]
	}
	return shellescape.QuoteCommand(slices.Concat(words, []string{p.name}, args))
}
