package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/nodestats"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// A state collects what the API and the nodes report during one run.
type state struct {
	spec     *lab.Cluster
	cgroup   cgroup.Version
	timeline *observe.Timeline

	mu      sync.Mutex
	pods    map[string]*pod
	nodes   map[string]*nodeState
	slices  map[string]*discoveryv1.EndpointSlice
	evicted []string
	// stoppedNodes holds the nodes on which a step has stopped the kubelet or the container runtime.
	stoppedNodes map[string]bool
	// states holds the last recorded state of each subject of the timeline.
	states map[string]string
	// leastReady holds, for each pod count that the case reads, the fewest pods that were Ready since the last action.
	// matched holds the selectors that have matched a pod.
	leastReady map[string]int
	matched    map[string]bool
	err        error
}

// A pod is the most recent pod with a given name. A deleted pod keeps its last values.
type pod struct {
	*corev1.Pod
	deleted    bool
	containers map[string]*container
	// attempts holds the starts of each container, in order.
	attempts map[string][]*attempt
	// endedAt is when its phase became Succeeded or Failed, or 0.
	endedAt time.Duration
	// lags holds, for each container, the latest time in which its node's values were behind the API.
	lags map[string]lag
	// eviction is the kubelet's eviction message. counted is set once the pod has been added to evicted.
	eviction string
	counted  bool
}

// A container holds what its node has reported about one container, over all its starts.
type container struct {
	*observe.Observer
	ids  []string // of its starts, the latest last
	pid  int
	info map[string]string
	// apiLag is the latest time in which the API was behind the node, and outputLag the latest in which more output was
	// waiting to be read.
	apiLag, outputLag lag
}

type nodeState struct {
	*corev1.Node
	stats    nodestats.Response
	lastSeen time.Duration
	kills    []string
	victims  []int
	samples  map[string][]metric.Value
	// killTimes holds when each OOM kill was seen. If mayMissKills is set, some may be missing.
	killTimes    []time.Duration
	mayMissKills bool
}

// addKills records OOM kills from the kernel's log, which reports at most ten in five seconds; see oom_kill_process in
// mm/oom_kill.c.
func (n *nodeState) addKills(cgroups []string) {
	const burst, window = 10, 5*time.Second + 2*pollInterval
	for _, cgroup := range cgroups {
		n.kills, n.killTimes = append(n.kills, cgroup), append(n.killTimes, n.lastSeen)
		n.mayMissKills = n.mayMissKills || len(n.kills) >= burst && n.lastSeen-n.killTimes[len(n.kills)-burst] < window
	}
}

func newState(spec *lab.Cluster, cgroup cgroup.Version, timeline *observe.Timeline) *state {
	s := &state{
		spec: spec, cgroup: cgroup, timeline: timeline,
		pods: map[string]*pod{}, nodes: map[string]*nodeState{}, slices: map[string]*discoveryv1.EndpointSlice{},
		states: map[string]string{}, leastReady: map[string]int{}, matched: map[string]bool{},
		stoppedNodes: map[string]bool{},
	}
	for _, name := range spec.NodeNames() {
		s.nodes[name] = &nodeState{samples: map[string][]metric.Value{}}
	}
	return s
}

// update applies a change, and lets a step's conditions evaluate it before the next change.
func (s *state) update(update func()) {
	s.mu.Lock()
	update()
	s.mu.Unlock()
	s.timeline.NotifySample()
}

func (s *state) onPod(latest *corev1.Pod, gone bool) {
	s.update(func() {
		p := s.pods[latest.Name]
		if p == nil || p.UID != latest.UID {
			p = &pod{containers: map[string]*container{}, attempts: map[string][]*attempt{}, lags: map[string]lag{}}
			s.pods[latest.Name] = p
		}
		p.beginLags(latest, s.timeline.Now())
		p.Pod, p.deleted = latest, gone
		p.updateTerminations(s.timeline.Now())
		s.updateAPILags(p)
		s.updateEviction(p, latest.Status.Reason, latest.Status.Message)
		s.countPods()
		s.recordPodEvent(p)
	})
}

// onEvent records evictions from events. When a pod exits at once on SIGTERM, the kubelet may drop the reason from its
// status and mark it Succeeded.
func (s *state) onEvent(latest *corev1.Event, _ bool) {
	s.update(func() {
		p := s.pods[latest.InvolvedObject.Name]
		if p != nil && p.UID == latest.InvolvedObject.UID && latest.Source.Component == "kubelet" {
			s.updateEviction(p, latest.Reason, latest.Message)
			s.recordPodEvent(p)
		}
	})
}

// updateEviction counts a pod as evicted once it has ended. One that a kubelet would
// not admit has the same reason, and is not counted.
func (s *state) updateEviction(p *pod, reason, message string) {
	if reason == "Evicted" && !strings.Contains(message, "The node had condition") {
		p.eviction = message
	}
	if p.eviction != "" && (ended(p.Pod) || p.deleted) && !p.counted {
		p.counted, s.evicted = true, append(s.evicted, p.Name)
	}
}

func (s *state) onNode(latest *corev1.Node, _ bool) {
	s.update(func() {
		if n := s.nodes[latest.Name]; n != nil {
			n.Node = latest
			s.recordNodeEvents(latest)
		}
	})
}

func (s *state) onEndpoints(latest *discoveryv1.EndpointSlice, gone bool) {
	s.update(func() {
		s.slices[latest.Name] = latest
		if gone {
			delete(s.slices, latest.Name)
		}
	})
}

func (s *state) onNodeStats(name string, requestedAt time.Duration, a nodestats.Response) {
	s.update(func() {
		for _, c := range a.Containers {
			if p := s.pods[c.Pod]; p != nil && c.PodUID == string(p.UID) {
				s.err = cmp.Or(s.err, s.onContainer(p, c))
			}
		}
		for _, p := range s.pods {
			if p.Spec.NodeName == name {
				p.endLags(requestedAt, s.timeline.Now())
				s.updateAPILags(p)
			}
		}
		n := s.nodes[name]
		n.stats, n.lastSeen = a, s.timeline.Now()
		n.addKills(a.Kills)
		n.victims = append(n.victims, a.Victims...)
		s.recordKills(a.Kills)
		// Once a second is enough for a chart.
		times := n.samples[metric.AtMS]
		if times == nil || float64(n.lastSeen.Milliseconds())-times[len(times)-1].Float() >= 1000 {
			n.samples[metric.AtMS] = append(times, metric.Num(n.lastSeen.Milliseconds()))
			n.samples[metric.MemoryAvailable] = append(n.samples[metric.MemoryAvailable], metric.Num(a.Available))
		}
	})
}

func (s *state) onContainer(p *pod, latest nodestats.Container) error {
	a := p.attempt(latest.Name, latest.ID)
	a.mainPid = latest.MainPid
	if latest.Pid == 0 && latest.MainPid != 0 {
		a.markEnded(s.timeline.Now())
	}
	c := p.containers[latest.Name]
	switch {
	case c == nil:
		c = &container{
			Observer: observe.NewPolled(backend.ObserverConfig(s.spec.Defaults), s.cgroup, s.timeline),
			ids:      []string{latest.ID},
		}
		p.containers[latest.Name] = c
	case !slices.Contains(c.ids, latest.ID):
		c.Restart()
		c.ids, c.info = append(c.ids, latest.ID), nil
	case latest.ID != c.ids[len(c.ids)-1]:
		return nil // output of an earlier start
	}
	c.pid = latest.Pid
	c.outputLag.update(latest.MoreOutput, s.timeline.Now())
	if c.pid == 0 && latest.MoreOutput {
		p.beginLag(latest.Name, s.timeline.Now())
	}
	if latest.Info != nil {
		c.info = latest.Info
	}
	err := c.AddLog(latest.Stdout, latest.Stderr)
	if c.pid != 0 {
		err = cmp.Or(err, c.AddSample(latest.Files))
	} else {
		c.MarkNotRunning()
	}
	return err
}

// process returns a pod's node, and a process in it or 0.
func (s *state) process(name string) (node string, pid int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.pods[name]; p != nil && p.containers[p.Spec.Containers[0].Name] != nil {
		return p.Spec.NodeName, p.containers[p.Spec.Containers[0].Name].pid
	}
	return "", 0
}

// notRunningError says why no request could be sent to a pod.
func (s *state) notRunningError(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch p := s.pods[name]; {
	case p == nil:
		return fmt.Errorf("there is no pod named %s; check its name", name)
	case p.deleted:
		return fmt.Errorf("the pod %s was deleted before the request; start it again first", name)
	case ended(p.Pod):
		return fmt.Errorf("the pod %s ended in the phase %s before the request; keep it running for longer",
			name, p.Status.Phase)
	default:
		return fmt.Errorf("the first container of the pod %s was not running; check why, or raise the timeout", name)
	}
}

func (s *state) allEnded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	existing := slices.DeleteFunc(slices.Collect(maps.Values(s.pods)), func(p *pod) bool { return p.deleted })
	return len(existing) > 0 && !slices.ContainsFunc(existing, func(p *pod) bool { return !ended(p.Pod) })
}

func (s *state) hadDiskPressure() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.spec.NodeNames(), func(name string) bool {
		_, recorded := s.states[name+" DiskPressure"]
		return recorded
	})
}

func (s *state) containerRecords() (all []result.Container) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range s.spec.NodeNames() {
		all = append(all, result.Container{Name: name, Node: true, Samples: s.nodes[name].samples})
	}
	for _, name := range slices.Sorted(maps.Keys(s.pods)) {
		containers := s.pods[name].containers
		for _, own := range slices.Sorted(maps.Keys(containers)) {
			record := containers[own].Record()
			record.Name = name + "/" + own
			all = append(all, record)
		}
	}
	return all
}
