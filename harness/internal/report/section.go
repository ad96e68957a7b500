package report

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A section is all that a report says of one lab.
type section struct {
	Name, Heading, About string
	Links                []string
	Tables               []render.Table
	Legends              []string
	Notes                []footnote
	// Hosts says where the numbers came from, and Commands how to get them again.
	Hosts    []string
	Commands []string
}

// A footnote is a note, and the rows that it is about.
type footnote struct {
	Kind, Where, Text string
}

// maxNamed is how many rows a footnote names.
const maxNamed = 4

func (l *labSet) section(style render.Style) section {
	s := section{Name: l.name}
	if !style.Bare {
		s.Heading = strings.TrimSuffix(l.name+": "+l.source.Title, ": ")
		s.About = l.source.About
		s.Links = l.source.Links
	}
	rows := l.sortedRows()
	ran := slices.DeleteFunc(slices.Clone(rows), func(w *row) bool { return w.overallVerdict() == result.Skip })

	// Cases with other axes would leave holes in a table, so each kind gets its own.
	var kinds []string
	groups := map[string][]*row{}
	for _, w := range ran {
		kind := strings.Join(w.axes, separator)
		if groups[kind] == nil {
			kinds = append(kinds, kind)
		}
		groups[kind] = append(groups[kind], w)
	}
	legends := map[string]bool{}
	for _, kind := range kinds {
		s.Tables = append(s.Tables, layOut(groups[kind], legends))
	}
	s.Legends = slices.Sorted(maps.Keys(legends))
	s.Notes, s.Hosts, s.Commands = footnotes(rows), describeHosts(ran), l.commandLines()
	return s
}

func footnotes(rows []*row) []footnote {
	about := map[note][]*row{}
	for _, w := range rows {
		for _, n := range w.notes {
			about[n] = append(about[n], w)
		}
	}
	order := func(a, b note) int {
		if a.kind == noteEvents && b.kind == noteEvents {
			return cmp.Or(compareRows(about[a][0], about[b][0]), compareNotes(a, b))
		}
		return compareNotes(a, b)
	}
	var all []footnote
	for _, n := range slices.SortedFunc(maps.Keys(about), order) {
		var names []string
		for _, w := range about[n][:min(len(about[n]), maxNamed)] {
			names = append(names, w.title())
		}
		if more := len(about[n]) - maxNamed; more > 0 {
			names = append(names, fmt.Sprintf("and %d more", more))
		}
		if len(about[n]) == len(rows) && n.kind == noteSettings {
			names = []string{"every case"}
		}
		all = append(all, footnote{Kind: n.kind, Where: strings.Join(names, "; "), Text: n.text})
	}
	return all
}

// title names a row, as in "one-cpu (1.25, v1, docker)".
func (w *row) title() string {
	var details []string
	for _, text := range append(slices.Clone(w.values), string(w.host.Cgroup), w.location()) {
		if text != "" && !slices.Contains(details, text) {
			details = append(details, text)
		}
	}
	if w.imageLabel != "" {
		details = append(details, "image "+w.imageLabel)
	}
	if details == nil {
		return w.name
	}
	return w.name + " (" + strings.Join(details, ", ") + ")"
}

// location names the row's engine or, where there was no choice of one, its node.
func (w *row) location() string {
	if w.host.KubeVersion != "" {
		return w.host.Node
	}
	return w.host.Engine
}

// describeHosts describes each host that the rows ran on.
func describeHosts(rows []*row) []string {
	versions := map[string][]string{}
	for _, w := range rows {
		if w.host.Kernel == "" {
			continue // it never got as far as a host
		}
		host := DescribeHost(w.host)
		known := versions[host]
		for _, version := range w.versions {
			known = insert(known, version, strings.Compare)
		}
		versions[host] = known
	}
	var lines []string
	for _, host := range slices.Sorted(maps.Keys(versions)) {
		if len(versions[host]) > 0 {
			host += "; Go " + strings.Join(versions[host], ", ")
		}
		lines = append(lines, host)
	}
	return lines
}

// DescribeHost says in one line what a host is.
func DescribeHost(h *result.Host) string {
	timing, engine := "native", h.Engine
	if h.Emulated {
		timing = "emulated"
	} else if h.Accelerator != "" {
		timing = "virtualised with " + h.Accelerator
	}
	if h.Rootless {
		engine = "rootless " + engine
	}
	if h.KubeVersion != "" {
		engine = "Kubernetes " + h.KubeVersion + ", " + engine
	}
	// A node of the user's own cluster tells no more.
	if h.Node != "" {
		return fmt.Sprintf("cgroup %s, Linux %s, %d %s CPUs; %s %s",
			h.Cgroup, h.Kernel, h.CPUs, h.Arch, engine, h.EngineVersion)
	}
	return fmt.Sprintf("cgroup %s, Linux %s, %d %s CPUs, %s; %s %s, %s %s, %s driver",
		h.Cgroup, h.Kernel, h.CPUs, h.Arch, timing, engine, h.EngineVersion, h.Runtime, h.RuntimeVersion, h.Driver)
}

var (
	issuePattern = regexp.MustCompile(`^([\w.-]+/[\w.-]+)#(\d+)$`)
	urlPattern   = regexp.MustCompile(`^https?://[\w.~:/?#@!$&*+,;=%-]+$`)
)

// linkTo returns the address of a report, or "" if it is not one to link to.
func linkTo(report string) string {
	if m := issuePattern.FindStringSubmatch(report); m != nil {
		return "https://github.com/" + m[1] + "/issues/" + m[2]
	}
	return urlPattern.FindString(report)
}

// ID names a record's case, as in "oom/over-limit go=1.25".
func ID(r *result.Record) string {
	return strings.TrimSpace(r.Lab + "/" + r.Case + " " + paramsText(r))
}

// Name names one record, as in "oom/over-limit go=1.25 (local, docker) #2".
func Name(r *result.Record) string {
	name := ID(r) + " (" + strings.TrimSuffix(r.Host.Spec+", "+cmp.Or(r.Host.Node, r.Host.Engine), ", ") + ")"
	switch {
	case r.Summary && r.Score != nil:
		return fmt.Sprintf("%s %d of %d", name, r.K, r.N)
	case r.Repeat > 1:
		return fmt.Sprintf("%s #%d", name, r.Repeat)
	}
	return name
}
