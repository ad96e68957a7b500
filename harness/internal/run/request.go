package run

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

func (b *box) spec() engine.Spec {
	_, grace := b.site.pace()
	spec := engine.Spec{
		Image: b.program.ID, Command: b.program.command, Limits: b.asked.Limits, Parent: b.parent,
		Bare:    b.asked.Workload != "" && !b.asked.Serves(),
		Env:     append(environment(b.asked.Env), "CGROUPLAB=1"),
		Labels:  b.site.pool.Labels(time.Now().Add(b.timeout + grace)),
		NoStdin: !b.asked.Watched(),
	}
	if b.asked.RunsHealthcheck() {
		spec.Healthcheck = b.program.Healthcheck
	}
	if !b.asked.Watched() && b.asked.Traced() {
		spec.Env = append(spec.Env, "GODEBUG="+b.godebug())
	}
	if b.asked.Watched() {
		spec.Command = slices.Concat(b.agentCommand(), spec.Command)
		if !b.program.ours {
			spec.Volume = agent.Dir
		}
	}
	return spec
}

func (b *box) agentCommand() []string {
	files := filesToRead(b.site.Info.Host.Cgroup, b.asked.FileReads(), b.asked.Limits)
	if b.timed {
		files = append(files, agent.HostCPU)
	}
	every, _ := b.site.pace()
	return agentCommand(files, every, b.timeout, b.godebug(), "-stop-timeout="+b.stopTimeout().String(),
		fmt.Sprint("-stop-signal=", b.program.stopSignal), fmt.Sprint("-gate=", len(b.asked.Limits.CgroupConf) > 0))
}

// agentCommand returns the words to put before a workload's command.
func agentCommand(files []string, every, timeout time.Duration, godebug string, flags ...string) []string {
	words := []string{agent.Path, "-files=" + strings.Join(files, ","), "-every=" + every.String(), "-timeout=" + timeout.String(), "-godebug=" + godebug}
	return slices.Concat(words, flags, []string{"--"})
}

func (b *box) godebug() string { return godebug(b.asked, b.program.Env) }

// godebug returns a program's own GODEBUG, from its lab or else its image, with the
// trace settings; or "" if it is not traced.
func godebug(asked *lab.Container, ofImage []string) string {
	if !asked.Traced() {
		return ""
	}
	settings := TraceSettings
	for _, variable := range slices.Concat(ofImage, environment(asked.Env)) {
		if own, ok := strings.CutPrefix(variable, "GODEBUG="); ok {
			settings = own + "," + TraceSettings
		}
	}
	return settings
}

// filesToRead returns the usual files, those that checks name, and those that
// cgroup-conf writes.
func filesToRead(version string, reads [][]string, limits limits.Limits) []string {
	files := slices.AppendSeq(cgroup.FileNames(cgroup.Version(version)), maps.Keys(limits.CgroupConf))
	for _, args := range reads {
		files = append(files, args[0])
	}
	slices.Sort(files)
	return slices.Compact(files)
}

func environment(env map[string]string) []string {
	var variables []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		variables = append(variables, name+"="+env[name])
	}
	return variables
}

// evidence returns what a record keeps of the container.
func (b *box) evidence() result.Container {
	c := b.asked
	evidence := b.watch.Load().evidence()
	evidence.Name, evidence.ImageDigest = c.Name(), b.program.digest
	evidence.Request = requestOf(c)
	words := []string{b.site.Name(), "run", "--rm"}
	if c.Watched() {
		words = append(words, "--init")
	}
	words = append(words, "--network=none")
	// The shipped workloads are the same with and without this, but an image may hold setuid programs.
	if c.Image != "" {
		words = append(words, "--security-opt=no-new-privileges")
	}
	if b.program.Healthcheck != nil && !c.RunsHealthcheck() {
		words = append(words, "--no-healthcheck")
	}
	if b.program.Healthcheck != nil && c.Healthcheck == nil {
		evidence.Warnings = append(slices.Clone(evidence.Warnings),
			"the HEALTHCHECK of "+c.Image+" was not run, as in Kubernetes; to run it as docker run does, set healthcheck: true")
	}
	words = append(words, evidence.Request.Limits...)
	for _, to := range slices.Sorted(maps.Keys(c.Files)) {
		words = append(words, "-v", "./"+path.Clean(c.Files[to])+":"+to+":ro")
	}
	for _, variable := range environment(evidence.Request.Env) {
		words = append(words, "-e", variable)
	}
	evidence.Command = shellescape.QuoteCommand(slices.Concat(words, []string{b.program.name}, c.Args))
	return evidence
}

func requestOf(c *lab.Container) result.Request {
	request := result.Request{
		Workload: c.Workload, Image: c.Image, Go: string(c.Go), GoMod: string(c.GoMod),
		Tags: c.Tags, Files: c.Files, Args: slices.Clone(c.Args), Env: map[string]string{}, Limits: c.Limits.Flags(),
	}
	// Defaults may give keys that do nothing for this container.
	if c.Package == "" {
		request.Tags = nil
	}
	if c.Image != "" {
		request.Go, request.GoMod = "", ""
	}
	if request.Package = c.Package; filepath.IsAbs(c.Package) {
		request.Package = "./" + filepath.Base(c.Package)
	}
	for name, value := range c.Env {
		request.Env[name] = masked(name, value)
	}
	return request
}
