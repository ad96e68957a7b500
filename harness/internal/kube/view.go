package kube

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

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/census"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run"
)

// A view gathers what the API and the nodes say during one run.
type view struct {
	asked  *lab.Cluster
	cgroup string
	clock  *run.Clock

	mu      sync.Mutex
	pods    map[string]*pod
	nodes   map[string]*nodeView
	slices  map[string]*discoveryv1.EndpointSlice
	evicted []string
	// states holds each subject of the timeline as it was last told.
	states map[string]string
	// least holds, for each count of pods that the case reads, the fewest that
	// were Ready since the last action; matched, the selectors that found any.
	least   map[string]int
	matched map[string]bool
	err     error
}

// A pod is the latest of its name. One that is gone keeps its last values.
type pod struct {
	*corev1.Pod
	deleted    bool
	containers map[string]*container
	// attempts holds the starts of each container, in order.
	attempts map[string][]*attempt
	// endedAt is when its phase became Succeeded or Failed, or 0.
	endedAt time.Duration
	// eviction is the kubelet's message, and counted says that it is in evicted.
	eviction string
	counted  bool
}

// A container is what its node has said of one, over all its starts.
type container struct {
	*run.Tracker
	ids   []string // of its starts, the latest last
	pid   int
	facts map[string]string
}

type nodeView struct {
	*corev1.Node
	census  census.Answer
	heard   time.Duration
	kills   []string
	victims []int
	samples map[string][]metric.Value
	// killTimes holds when each of kills was heard of. With lossy, some may be missing.
	killTimes []time.Duration
	lossy     bool
}

// addKills takes in kills from the kernel's log, which tells of at most ten in five
// seconds; see oom_kill_process in mm/oom_kill.c.
func (n *nodeView) addKills(cgroups []string) {
	const burst, window = 10, 5*time.Second + 2*askEvery
	for _, cgroup := range cgroups {
		n.kills, n.killTimes = append(n.kills, cgroup), append(n.killTimes, n.heard)
		n.lossy = n.lossy || len(n.kills) >= burst && n.heard-n.killTimes[len(n.kills)-burst] < window
	}
}

func newView(asked *lab.Cluster, cgroup string, clock *run.Clock) *view {
	v := &view{
		asked: asked, cgroup: cgroup, clock: clock,
		pods: map[string]*pod{}, nodes: map[string]*nodeView{}, slices: map[string]*discoveryv1.EndpointSlice{},
		states: map[string]string{}, least: map[string]int{}, matched: map[string]bool{},
	}
	for _, name := range asked.NodeNames() {
		v.nodes[name] = &nodeView{samples: map[string][]metric.Value{}}
	}
	return v
}

// change makes a change, and lets a step's conditions see it before the next.
func (v *view) change(change func()) {
	v.mu.Lock()
	change()
	v.mu.Unlock()
	v.clock.Measured()
}

func (v *view) sawPod(seen *corev1.Pod, gone bool) {
	v.change(func() {
		p := v.pods[seen.Name]
		if p == nil || p.UID != seen.UID {
			p = &pod{containers: map[string]*container{}, attempts: map[string][]*attempt{}}
			v.pods[seen.Name] = p
		}
		p.Pod, p.deleted = seen, gone
		p.noteTerminations(v.clock.Now())
		v.noteEviction(p, seen.Status.Reason, seen.Status.Message)
		v.count()
		v.tellPod(p)
	})
}

// sawEvent is for evictions. When a pod exits at once on SIGTERM, the kubelet may
// lose the reason from its status, and leave it as Succeeded.
func (v *view) sawEvent(seen *corev1.Event, _ bool) {
	v.change(func() {
		if p := v.pods[seen.InvolvedObject.Name]; p != nil && p.UID == seen.InvolvedObject.UID && seen.Source.Component == "kubelet" {
			v.noteEviction(p, seen.Reason, seen.Message)
			v.tellPod(p)
		}
	})
}

// noteEviction counts a pod as evicted once it has ended. One that a kubelet would
// not admit has the same reason, and is not counted.
func (v *view) noteEviction(p *pod, reason, message string) {
	if reason == "Evicted" && !strings.Contains(message, "The node had condition") {
		p.eviction = message
	}
	if p.eviction != "" && (ended(p.Pod) || p.deleted) && !p.counted {
		p.counted, v.evicted = true, append(v.evicted, p.Name)
	}
}

func (v *view) sawNode(seen *corev1.Node, _ bool) {
	v.change(func() {
		if n := v.nodes[seen.Name]; n != nil {
			n.Node = seen
			v.tellNode(seen)
		}
	})
}

func (v *view) sawEndpoints(seen *discoveryv1.EndpointSlice, gone bool) {
	v.change(func() {
		if v.slices[seen.Name] = seen; gone {
			delete(v.slices, seen.Name)
		}
	})
}

func (v *view) sawCensus(name string, a census.Answer) {
	v.change(func() {
		for _, c := range a.Containers {
			if p := v.pods[c.Pod]; p != nil && c.PodUID == string(p.UID) {
				v.err = cmp.Or(v.err, v.sawContainer(p, c))
			}
		}
		n := v.nodes[name]
		n.census, n.heard = a, v.clock.Now()
		n.addKills(a.Kills)
		n.victims = append(n.victims, a.Victims...)
		v.tellKills(a.Kills)
		// Once a second is enough for a chart.
		if times := n.samples["at_ms"]; times == nil || float64(n.heard.Milliseconds())-times[len(times)-1].Float() >= 1000 {
			n.samples["at_ms"] = append(times, metric.Num(n.heard.Milliseconds()))
			n.samples["memory_available"] = append(n.samples["memory_available"], metric.Num(a.Available))
		}
	})
}

func (v *view) sawContainer(p *pod, seen census.Container) error {
	a := p.attempt(seen.Name, seen.ID)
	a.mainPid = seen.MainPid
	if seen.Pid == 0 && seen.MainPid != 0 {
		a.markEnded(v.clock.Now())
	}
	c := p.containers[seen.Name]
	switch {
	case c == nil:
		c = &container{Tracker: run.NewTracker(v.asked.Own, v.cgroup, v.clock), ids: []string{seen.ID}}
		p.containers[seen.Name] = c
	case !slices.Contains(c.ids, seen.ID):
		c.Restart()
		c.ids, c.facts = append(c.ids, seen.ID), nil
	case seen.ID != c.ids[len(c.ids)-1]:
		return nil // the last words of an earlier start
	}
	if c.pid = seen.Pid; seen.Facts != nil {
		c.facts = seen.Facts
	}
	err := cmp.Or(c.Print("stdout", seen.Stdout), c.Print("stderr", seen.Stderr))
	if c.pid != 0 {
		err = cmp.Or(err, c.Read(seen.Files))
	} else {
		c.Unseen()
	}
	return err
}

// process returns a pod's node, and a process in it or 0.
func (v *view) process(name string) (node string, pid int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if p := v.pods[name]; p != nil && p.containers[p.Spec.Containers[0].Name] != nil {
		return p.Spec.NodeName, p.containers[p.Spec.Containers[0].Name].pid
	}
	return "", 0
}

func (v *view) allEnded() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	existing := slices.DeleteFunc(slices.Collect(maps.Values(v.pods)), func(p *pod) bool { return p.deleted })
	return len(existing) > 0 && !slices.ContainsFunc(existing, func(p *pod) bool { return !ended(p.Pod) })
}

func (v *view) sawDiskPressure() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.ContainsFunc(v.asked.NodeNames(), func(name string) bool {
		_, told := v.states[name+" DiskPressure"]
		return told
	})
}

func (v *view) evidence() (all []result.Container) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, name := range v.asked.NodeNames() {
		all = append(all, result.Container{Name: name, Node: true, Samples: v.nodes[name].samples})
	}
	for _, name := range slices.Sorted(maps.Keys(v.pods)) {
		containers := v.pods[name].containers
		for _, own := range slices.Sorted(maps.Keys(containers)) {
			all = append(all, containers[own].Evidence(fmt.Sprint(name, "/", own)))
		}
	}
	return all
}
