package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// selected returns the existing pods that match a selector, on one node or on any.
func (s *state) selected(selector, node string) (found []*corev1.Pod) {
	parsed, _ := labels.Parse(selector) // the lab has been checked
	for _, p := range s.pods {
		if !p.deleted && parsed.Matches(labels.Set(p.Labels)) {
			s.matched[selector] = true
			if node == "" || p.Spec.NodeName == node {
				found = append(found, p.Pod)
			}
		}
	}
	return found
}

// podsOn returns the selected pods that are not already being deleted.
func (s *state) podsOn(selector, node string) []*corev1.Pod {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(s.selected(selector, node), func(p *corev1.Pod) bool {
		return p.DeletionTimestamp != nil || ended(p)
	})
}

// selectorValues returns the values of a subject such as pods("app=web"), whose optional second argument is a node.
func (s *state) selectorValues(subject check.Part) metric.Values {
	selector, node := subject.Args[0], ""
	if len(subject.Args) > 1 {
		node = subject.Args[1]
	}
	found := s.selected(selector, node)
	key := check.Ref{subject}.String()
	hasRestarted := func(status corev1.ContainerStatus) bool { return status.RestartCount > 0 }
	var serving, terminating, restarted int
	for _, p := range found {
		// A pod that is being deleted is out of the endpoints, whatever its probe says.
		if p.DeletionTimestamp != nil {
			terminating++
		} else if ready(p) {
			serving++
		}
		statuses := slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
		if slices.ContainsFunc(statuses, hasRestarted) {
			restarted++
		}
	}
	if least, known := s.leastReady[key]; !known || serving < least {
		s.leastReady[key] = serving
	}
	return metric.Values{
		metric.PodCount:    metric.Num(len(found)),
		metric.Ready:       metric.Num(serving),
		metric.LeastReady:  metric.Num(s.leastReady[key]),
		metric.Terminating: metric.Num(terminating),
		metric.Restarted:   metric.Num(restarted),
	}
}

// countPods recounts the pods after every change, so that a change between two steps is not missed.
func (s *state) countPods() {
	for _, ref := range s.spec.Reads {
		if ref[0].Name == "pods" {
			s.selectorValues(ref[0])
		}
	}
}

func (s *state) resetLeastReady() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.leastReady)
	s.countPods()
}

// checkSelectors returns an error for a selector in the checks that never found a pod:
// a misspelt one would pass every check for 0.
func (s *state) checkSelectors(checks []result.Check) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ref := range s.spec.Reads {
		read := func(c result.Check) bool {
			return slices.ContainsFunc(slices.Collect(maps.Keys(c.Seen)), func(name string) bool {
				return strings.HasSuffix(name, ref.String())
			})
		}
		if ref[0].Name == "pods" && !s.matched[ref[0].Args[0]] && slices.ContainsFunc(checks, read) {
			return fmt.Errorf("the selector %q matched no pod in the whole run; check its spelling", ref[0].Args[0])
		}
	}
	return nil
}
