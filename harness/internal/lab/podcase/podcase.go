// Package podcase turns a container of a Kubernetes manifest into a case of a lab, which runs under an engine.
package podcase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A Case runs one container of a manifest, without its memory and CPU limits. It has no name and no checks yet.
type Case struct {
	lab.Builder
	Source *manifest.Container
	// Workload is the name of the object that has the container.
	Workload string
	// ReadyWithin is when its probes would first be able to kill it for not having started, or 0.
	ReadyWithin time.Duration
	// LeftOut has a sentence for each thing that it does not take from the manifest.
	LeftOut []string
}

// Load returns the case of a container, which may be "" if the file has only one. given names the variables that the
// caller will set.
func Load(ctx context.Context, file, container string, given []string) (*Case, error) {
	source, err := manifest.ReadSource(file)
	if err != nil {
		return nil, err
	}
	read := manifest.Reader{}.Read(ctx, source)[0]
	if read.Err != nil {
		return nil, read.Err
	}
	c := &Case{}
	if c.Source, err = find(read.Workloads, container); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	for _, w := range read.Workloads {
		if slices.Contains(w.Containers, c.Source) {
			c.Workload = w.Name
		}
	}
	if err := c.convert(given); err != nil {
		return nil, yamltree.In(file, yamltree.At(c.Source.Line, err))
	}
	return c, nil
}

func find(workloads []*manifest.Workload, name string) (*manifest.Container, error) {
	var all []string
	for _, w := range workloads {
		for _, c := range w.Containers {
			if c.InPod != nil {
				all = append(all, w.Name+"/"+c.Name)
			}
		}
	}
	switch {
	case all == nil:
		return nil, errors.New("it has no pod template; give a manifest with a workload such as a Deployment")
	case name == "" && len(all) > 1:
		return nil, fmt.Errorf("it has several containers; add # and one of %s to its name", strings.Join(all, ", "))
	}
	return manifest.Find(workloads, cmp.Or(name, all[0]))
}

func (c *Case) leaveOut(format string, args ...any) {
	c.LeftOut = append(c.LeftOut, c.Source.Name+": "+fmt.Sprintf(format, args...))
}

func (c *Case) convert(given []string) error {
	spec, pod := c.Source.InPod.Spec, c.Source.InPod.Pod
	if spec.Image == "" {
		return fmt.Errorf("the container %s has no image; if this is a patch, size the output of kustomize build",
			spec.Name)
	}
	c.SetImage(spec.Image)
	var words []string
	for _, word := range c.Source.Command {
		words = append(words, word.Text)
	}
	if len(spec.Command) > 0 {
		c.SetEntrypoint(words[:len(spec.Command)])
	}
	if len(spec.Args) > 0 {
		c.SetArgs(words[len(spec.Command):])
	}
	if spec.WorkingDir != "" {
		c.SetWorkdir(spec.WorkingDir)
	}
	own, whole := cmp.Or(spec.SecurityContext, &corev1.SecurityContext{}),
		cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	if user := cmp.Or(own.RunAsUser, whole.RunAsUser); user != nil {
		c.SetUser(fmt.Sprintf("%d:%d", *user, *cmp.Or(own.RunAsGroup, whole.RunAsGroup, new(int64(0)))))
	}
	c.convertEnv(given)
	c.convertVolumes()
	c.convertProbes()
	if others := len(manifest.AllContainers(pod.Pod)) - 1; others > 0 {
		c.leaveOut("The pod's other containers are not started.")
	}
	return nil
}

func (c *Case) convertEnv(given []string) {
	var unknown []string
	for _, name := range slices.Sorted(maps.Keys(c.Source.Env)) {
		switch v := c.Source.Env[name]; {
		case slices.Contains(given, name):
		case v.Known:
			c.SetEnv(name, v.Value)
		default:
			unknown = append(unknown, name)
		}
	}
	if unknown = append(unknown, c.Source.Unread...); unknown != nil {
		c.leaveOut("These are not in the file, so give what it needs of them with -e: %s.", strings.Join(unknown, ", "))
	}
}

func (c *Case) convertVolumes() {
	flags, _ := c.Source.DockerFlags() // what that leaves out is named below, or is no part of one container
	taken := strings.Join(flags["tmpfs"], ":") + ":"
	for _, name := range []string{"tmpfs", "shm-size"} {
		if flags[name] != nil {
			c.SetLimit(name, flags[name]...)
		}
	}
	for _, mount := range c.Source.InPod.Spec.VolumeMounts {
		isShm := mount.MountPath == "/dev/shm" && flags["shm-size"] != nil
		if !isShm && !strings.Contains(":"+taken, ":"+mount.MountPath+":") {
			c.leaveOut("The volume at %s is not mounted. Copy in what it needs with --file.", mount.MountPath)
		}
	}
}

// convertProbes waits for the probe that guards the start: the startup probe or, without one, the liveness probe.
func (c *Case) convertProbes() {
	spec := c.Source.InPod.Spec
	deciding := cmp.Or(spec.StartupProbe, spec.LivenessProbe)
	probe := cmp.Or(deciding, spec.ReadinessProbe)
	if probe == nil {
		return
	}
	step, found := c.stepOf(probe)
	if !found {
		c.leaveOut("Its gRPC probe is taken to pass once its port is open.")
	}
	steps := []lab.Builder{step}
	// The load has to wait for the readiness probe too, which kills nothing.
	switch ready := spec.ReadinessProbe; {
	case ready == nil || ready == probe:
	case ready.Exec != nil && probe.Exec != nil:
		c.leaveOut("The load waits for only one probe that runs a command, and not for its readiness probe.")
	default:
		step, _ = c.stepOf(ready)
		steps = append(steps, step)
	}
	c.SetSteps(steps...)
	if deciding != nil {
		failures, period := cmp.Or(deciding.FailureThreshold, 3), cmp.Or(deciding.PeriodSeconds, 10)
		c.ReadyWithin = time.Duration(max(deciding.InitialDelaySeconds+(failures-1)*period, 1)) * time.Second
	}
}

// stepOf returns the step that waits until a probe passes, and whether that asks just what the probe does.
func (c *Case) stepOf(probe *corev1.Probe) (lab.Builder, bool) {
	address := func(scheme string, port intstr.IntOrString) string {
		for _, named := range c.Source.InPod.Spec.Ports {
			if named.Name != "" && named.Name == port.StrVal {
				port = intstr.FromInt32(named.ContainerPort)
			}
		}
		return fmt.Sprintf("%s://%s:%s", scheme, lab.DefaultContainer, port.String())
	}
	switch {
	case probe.Exec != nil:
		c.SetHealthcheck(probe.Exec.Command)
		return lab.HealthyStep(lab.DefaultContainer), true
	case probe.HTTPGet != nil:
		get := probe.HTTPGet
		if get.HTTPHeaders != nil {
			c.leaveOut("The headers of its probe are not sent.")
		}
		scheme := strings.ToLower(string(cmp.Or(get.Scheme, corev1.URISchemeHTTP)))
		return lab.ReadyStep(address(scheme, get.Port) + "/" + strings.TrimPrefix(get.Path, "/")), true
	case probe.TCPSocket != nil:
		return lab.ReadyStep(address("tcp", probe.TCPSocket.Port)), true
	}
	return lab.ReadyStep(address("tcp", intstr.FromInt32(cmp.Or(probe.GRPC, &corev1.GRPCAction{}).Port))), false
}
