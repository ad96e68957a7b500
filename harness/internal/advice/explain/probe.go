package explain

import (
	"cmp"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A Probe says when one acts, in seconds after a fault or, for a startup probe,
// after the container's start.
type Probe struct {
	Kind     string `json:"kind"`
	Earliest int64  `json:"earliest_s"`
	Latest   int64  `json:"latest_s"`
	// IfHung is the latest if each try runs into its timeout.
	IfHung int64 `json:"latest_if_hung_s"`
}

// TimeToStart says when a probe kills a container that has not come up, in seconds after its start.
type TimeToStart struct {
	Earliest int64 `json:"earliest_s"`
	Latest   int64 `json:"latest_s"`
}

// timeProbe follows pkg/kubelet/prober/worker.go: the first failure comes up to a
// period after the fault, and each try waits for the one before it.
func timeProbe(kind string, p *corev1.Probe) Probe {
	period := int64(cmp.Or(p.PeriodSeconds, 10))
	failures := int64(cmp.Or(p.FailureThreshold, 3))
	timeout := int64(cmp.Or(p.TimeoutSeconds, 1))
	var delay int64
	if kind == "startup" {
		delay = int64(p.InitialDelaySeconds)
	}
	return Probe{
		kind, delay + (failures-1)*period, delay + failures*period,
		delay + period + (failures-1)*max(period, timeout) + timeout,
	}
}

func (m podContainer) explainProbes() {
	live, ready := m.Spec.LivenessProbe, m.Spec.ReadinessProbe
	for i, p := range []*corev1.Probe{m.Spec.StartupProbe, ready, live} {
		if p != nil {
			m.Probes = append(m.Probes, timeProbe([]string{"startup", "readiness", "liveness"}[i], p))
		}
	}
	if live == nil {
		return
	}
	line := yamltree.LineOf(m.Source, "livenessProbe")
	if m.Spec.StartupProbe == nil {
		// The liveness probe then stands in for one, after its own initial delay.
		start := timeProbe("startup", live)
		m.TimeToStart = &TimeToStart{start.Earliest, start.Latest}
		m.warn(finding.TimeToStart, line, "if it can take that long, add a startupProbe",
			"liveness kills the container if it is not up %d to %d s after its start", start.Earliest, start.Latest)
	} else {
		m.TimeToStart = &TimeToStart{m.Probes[0].Earliest, m.Probes[0].Latest}
	}
	if ready == nil {
		return
	}
	if reflect.DeepEqual(m.handlerOf(live), m.handlerOf(ready)) {
		m.warn(finding.LivenessIsReadiness, line,
			"point liveness at something that fails only when a restart would help",
			"liveness asks the same as readiness, so whatever makes the pods unready, such as a dependency, "+
				"restarts them all")
	}
	restarts, leaves := timeProbe("", live), timeProbe("", ready)
	if cmp.Or(restarts.Earliest-leaves.Earliest, restarts.Latest-leaves.Latest) < 0 {
		m.warn(finding.LivenessSooner, line, fmt.Sprint("give liveness failureThreshold: ",
			leaves.Latest/int64(cmp.Or(live.PeriodSeconds, 10))+2),
			"liveness restarts the container %d to %d s after a fault, while readiness sends it traffic for %d to %d s",
			restarts.Earliest, restarts.Latest, leaves.Earliest, leaves.Latest)
	}
}

// handlerOf returns what a probe asks, with its port as a number.
func (m podContainer) handlerOf(p *corev1.Probe) *corev1.ProbeHandler {
	h := p.ProbeHandler.DeepCopy()
	for _, port := range m.Spec.Ports {
		if h.HTTPGet != nil && port.Name != "" && h.HTTPGet.Port.StrVal == port.Name {
			h.HTTPGet.Port = intstr.FromInt32(port.ContainerPort)
		}
		if h.TCPSocket != nil && port.Name != "" && h.TCPSocket.Port.StrVal == port.Name {
			h.TCPSocket.Port = intstr.FromInt32(port.ContainerPort)
		}
	}
	if h.HTTPGet != nil {
		h.HTTPGet.Scheme = cmp.Or(h.HTTPGet.Scheme, corev1.URISchemeHTTP)
	}
	return h
}
