package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	totals "k8s.io/component-helpers/resource"

	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

// Find returns a container by its name: CONTAINER, WORKLOAD/CONTAINER, or a WORKLOAD that has just one.
func Find(workloads []*Workload, name string) (*Container, error) {
	var found *Container
	var all, matching []string
	for _, w := range workloads {
		for _, c := range w.Containers {
			if c.Custom != nil {
				continue
			}
			qualified := w.Name + "/" + c.Name
			all = append(all, qualified)
			if name == c.Name || name == qualified || name == w.Name && len(w.Containers) == 1 {
				found = c
				matching = append(matching, qualified)
			}
		}
	}
	switch {
	case found == nil:
		return nil, suggest.Unknown("container", name, all)
	case len(matching) > 1:
		return nil, fmt.Errorf("%s could be %s; name one of those", name, strings.Join(matching, " or "))
	}
	return found, nil
}

// DockerFlags returns the flags of docker run that give a container its limits on any host, and names the limits that
// are left out.
func (c *Container) DockerFlags() (flags Flags, leftOut []string) {
	if c.InPod != nil {
		return c.InPod.dockerFlags()
	}
	flags = Flags{}
	for _, name := range slices.Sorted(maps.Keys(c.Engine.Flags)) {
		// A limit on a disk names a device of the host that the file was written for, or needs its I/O scheduler.
		_, isLimit := limits.Find(name)
		if isLimit && !strings.HasPrefix(name, "device-") && name != "blkio-weight" && name != "cgroup-parent" {
			flags[name] = c.Engine.Flags[name]
		} else {
			leftOut = append(leftOut, name)
		}
	}
	return flags, leftOut
}

func (c *PodContainer) dockerFlags() (flags Flags, leftOut []string) {
	memory, quota, shares := c.KubeletLimits()
	flags = Flags{}
	flags.add("cpu-shares", fmt.Sprint(shares))
	if memory > 0 {
		flags.add("memory", fmt.Sprint(memory))
		flags.add("memory-swap", fmt.Sprint(memory))
	}
	// Docker refuses --cpus above the host's count, but not a quota.
	if quota > 0 {
		flags.add("cpu-quota", fmt.Sprint(quota))
		flags.add("cpu-period", fmt.Sprint(model.Period))
	}
	for _, v := range c.MemoryVolumes() {
		// See calculateEmptyDirMemorySize in pkg/volume/emptydir. Without any limit, the node's memory is the size.
		size := cmp.Or(podMemoryLimit(c.Pod.Pod), v.SizeLimit)
		if v.SizeLimit > 0 {
			size = min(size, v.SizeLimit)
		}
		switch {
		case v.MountPath == "/dev/shm" && size > 0:
			flags.add("shm-size", fmt.Sprint(size))
		case v.MountPath == "/dev/shm" || v.ReadOnly:
			leftOut = append(leftOut, "the emptyDir at "+v.MountPath)
		case size > 0:
			flags.add("tmpfs", fmt.Sprintf("%s:exec,mode=777,size=%d", v.MountPath, size))
		default:
			flags.add("tmpfs", v.MountPath+":exec,mode=777")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Spec.Resources.Limits)) {
		if name != corev1.ResourceCPU && name != corev1.ResourceMemory {
			leftOut = append(leftOut, "the limit on "+string(name))
		}
	}
	if whole := c.Pod.Spec.Resources; whole != nil && len(whole.Limits) > 0 && len(AllContainers(c.Pod.Pod)) > 1 {
		leftOut = append(leftOut, "the other containers' share of the pod's limits")
	}
	return flags, leftOut
}

// podMemoryLimit returns the limit of a pod's cgroup, or 0. It has one only if the pod, or each container, sets one.
func podMemoryLimit(pod *corev1.Pod) int64 {
	hasOwn := pod.Spec.Resources != nil && !pod.Spec.Resources.Limits.Memory().IsZero()
	isUnlimited := func(c *corev1.Container) bool { return c.Resources.Limits.Memory().IsZero() }
	if !hasOwn && slices.ContainsFunc(AllContainers(pod), isUnlimited) {
		return 0
	}
	sum := totals.PodLimits(pod, totals.PodResourcesOptions{})
	return sum.Memory().Value()
}
