package report

import (
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// hostDetails describe what matters about a host, besides its cgroup version and which engine it has. Each gives ""
// for what needs no mention.
var hostDetails = []struct {
	// fact is that of the key which shows the same.
	fact     string
	describe func(*result.Host) string
}{
	{"host.kernel", func(h *result.Host) string { return "Linux " + release(h.Kernel) }},
	{"host.driver", func(h *result.Host) string { return h.Driver }},
	{"host.rootless", func(h *result.Host) string {
		if h.Rootless {
			return "rootless"
		}
		return ""
	}},
	{factTiming, func(h *result.Host) string {
		if h.Accelerator != "" || h.Emulated {
			return "VM"
		}
		return ""
	}},
}

// otherDifferences names, for each row, what else differs between its hosts and those on the other side of a key in the
// same case. A reader would otherwise put every difference down to the cgroup version or the engine.
func (t *table) otherDifferences(k int) map[*tableRow]string {
	if fact := t.keys[k].fact; fact != factCgroup && fact != factEngine {
		return nil
	}
	type side struct{ caseID, value string }
	sideOf := func(m member) side {
		s := side{strings.Join([]string{m.Name, m.subject, withoutHostAxes(m)}, separator), m.Host.Engine}
		if t.keys[k].fact == factCgroup {
			s.value = string(m.Host.Cgroup)
		} else {
			s.caseID += string(m.Host.Cgroup) // the label of the cgroup version names what differs between those
		}
		return s
	}
	hosts := map[string]map[string][]*result.Host{}
	const anyCase = ""
	for _, m := range t.members() {
		s := sideOf(m)
		for _, id := range []string{s.caseID, anyCase} {
			if hosts[id] == nil {
				hosts[id] = map[string][]*result.Host{}
			}
			if !slices.Contains(hosts[id][s.value], m.Host) {
				hosts[id][s.value] = append(hosts[id][s.value], m.Host)
			}
		}
	}

	labels := map[*tableRow]string{}
	for _, r := range t.rows {
		if len(r.labels[k]) > 1 || r.labels[k][0] == render.Missing {
			continue // it covers every value of the key
		}
		var own, others []*result.Host
		s := sideOf(r.members[0])
		for _, m := range r.members {
			if sideOf(m) == s {
				own = append(own, m.Host)
			}
		}
		// A case that ran on one cgroup version only is still read beside the other cases.
		if len(hosts[s.caseID]) == 1 && t.keys[k].fact == factCgroup {
			s.caseID = anyCase
		}
		for value, onThatSide := range hosts[s.caseID] {
			if value != s.value {
				others = append(others, onThatSide...)
			}
		}
		if details := t.describeDifferences(own, others); len(details) > 0 {
			labels[r] = " (" + strings.Join(details, ", ") + ")"
		}
	}
	return labels
}

// withoutHostAxes returns a member's matrix values, less those that only choose its host.
func withoutHostAxes(m member) string {
	var values []string
	for i, axis := range m.Axes {
		if !strings.HasPrefix(axis, "needs.") {
			values = append(values, m.Values[i])
		}
	}
	return strings.Join(values, separator)
}

// describeDifferences returns the details of some hosts in which they differ from others.
func (t *table) describeDifferences(own, others []*result.Host) (details []string) {
	describeAll := func(hosts []*result.Host, describe func(*result.Host) string) (texts []string) {
		for _, h := range hosts {
			texts = Insert(texts, describe(h), strings.Compare)
		}
		return texts
	}
	add := func(own, others []*result.Host, describe func(*result.Host) string) {
		if texts := describeAll(own, describe); len(others) > 0 && !slices.Equal(texts, describeAll(others, describe)) {
			details = append(details, texts...)
		}
	}
	for _, detail := range hostDetails {
		if !slices.ContainsFunc(t.keys, func(k key) bool { return k.fact == detail.fact }) {
			add(own, others, detail.describe)
		}
	}
	for _, engine := range describeAll(own, func(h *result.Host) string { return h.Engine }) {
		with := func(hosts []*result.Host) []*result.Host {
			return slices.DeleteFunc(slices.Clone(hosts), func(h *result.Host) bool { return h.Engine != engine })
		}
		add(with(own), with(others), describeEngine)
	}
	return slices.DeleteFunc(details, func(text string) bool { return text == "" })
}
