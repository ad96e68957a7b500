package report

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A section is all that a report says of one lab.
type section struct {
	Name, Heading, About string
	Links                []string
	Tables               []render.Table
	Notes                []footnote
	// Details are the notes that only a reader who repeats the lab needs: a cluster's settings and events.
	Details []footnote
	// HostSummary says in one sentence where the numbers came from, and Hosts in full.
	HostSummary string
	Hosts       []string
	// Commands get the numbers again.
	Commands []string
}

func (l *Lab) section(style render.Style) section {
	s := section{Name: l.Name}
	if !style.Bare {
		s.Heading = strings.TrimSuffix(l.Name+": "+l.Source.Title, ": ")
		if l.isRetitled {
			s.Heading = l.Source.Title
		}
		s.About = l.Source.About
		s.Links = l.Source.Links
	}
	rows := l.SortedRows()
	tables := tablesOf(rows, asTheLabSays)
	slices.SortStableFunc(tables, func(a, b *table) int {
		return slices.Index(l.Source.Tables, a.title) - slices.Index(l.Source.Tables, b.title)
	})
	for _, t := range tables {
		s.Tables = append(s.Tables, t.layOut(style))
	}
	// A search is meant to fail at some limits, so its curve stands in place of verdicts and notes.
	if l.points != nil {
		s.Tables = append([]render.Table{CurveTable(l.points)}, l.proof...)
		s.HostSummary, s.Hosts = summariseHosts(rows), describeHosts(rows)
		return s.with(l.footer, style)
	}
	if s.Tables != nil {
		for i := range s.Tables {
			t := &s.Tables[i]
			t.Title = cmp.Or(textAt(l.tableTitles, i), t.Title)
			t.Caption = strings.TrimSpace(textAt(l.captions, i) + " " + t.Caption)
		}
		last := &s.Tables[len(s.Tables)-1]
		sentences := []string{last.Caption}
		if l.hasOtherVersions {
			sentences = append(sentences, fmt.Sprintf(
				"The lab was edited between runs. This table is for the version with hash %.8s, last run at %s UTC.",
				strings.TrimPrefix(l.Source.Hash, "sha256:"), l.lastRun.UTC().Format(time.DateTime)))
		}
		if l.footer == FullFooter || slices.ContainsFunc(rows, contradicts) {
			sentences = append(sentences, describeVerdicts(rows))
		}
		if l.footer != FullFooter && !style.Full {
			sentences = append(sentences, describeSkipped(rows))
		}
		last.Caption = strings.TrimSpace(strings.Join(sentences, " "))
	}
	if l.StoppedEarly != "" {
		s.Notes = append(s.Notes, footnote{Kind: noteWarning, Where: l.Name, Text: l.StoppedEarly})
	}
	for _, n := range footnotes(rows) {
		isBrief := s.Tables != nil && l.footer != FullFooter && !style.Full
		if n.Kind == noteEvents || n.Kind == noteSettings || isBrief && n.Kind == string(result.Skip) ||
			isBrief && n.Kind == string(result.KnownBug) {
			s.Details = append(s.Details, n)
		} else {
			s.Notes = append(s.Notes, n)
		}
	}
	ran := slices.DeleteFunc(rows, func(w *Row) bool { return w.OverallVerdict() == result.Skip })
	s.HostSummary, s.Hosts, s.Commands = summariseHosts(ran), describeHosts(ran), l.commandLines()
	return s.with(l.footer, style)
}

// textAt returns "" beyond the end of a list.
func textAt(texts []string, i int) string {
	if i >= len(texts) {
		return ""
	}
	return texts[i]
}

// describeSkipped counts the cases that ran on no host at all, if the lab's claim may rest on them. It does not if the
// lab highlights others.
func describeSkipped(rows []*Row) string {
	ran, skipped := map[string]bool{}, 0
	hasHighlights := slices.ContainsFunc(rows, func(w *Row) bool { return w.highlighted })
	for _, w := range rows {
		if hasHighlights && !w.highlighted {
			continue
		}
		ran[w.Name] = ran[w.Name] || w.OverallVerdict() != result.Skip
	}
	for _, hasRun := range ran {
		if !hasRun {
			skipped++
		}
	}
	if skipped == 0 {
		return ""
	}
	return render.Plural(skipped, "further case") + " could not run on this host."
}

// with returns the section with only as much of its footer as was asked for. A note on a failure always stays.
func (s section) with(footer Footer, style render.Style) section {
	if footer == FullFooter || footer == ShortFooter && style.Full {
		return s
	}
	s.Hosts, s.Commands, s.Details = nil, nil, nil
	if footer == NoFooter {
		s.HostSummary = ""
	}
	return s
}

// A footnote is a note, and the rows that it is about.
type footnote struct {
	Kind, Where, Text string
}

// maxNamed is how many rows a footnote names.
const maxNamed = 4

func footnotes(rows []*Row) []footnote {
	about := map[note][]*Row{}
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
			names = append(names, w.titleInNote())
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

// Title names a row, as in "one-cpu (1.25, v1, docker)".
func (w *Row) Title() string { return w.Name + w.details() }

// titleInNote names a row as its table does. A row that failed keeps its name, by which it can be run again.
func (w *Row) titleInNote() string {
	if w.IsFailure() {
		return w.Title()
	}
	return w.label + w.details()
}

// details returns what tells a row from others of its case, in brackets, or "".
func (w *Row) details() string {
	var details []string
	for _, text := range append(slices.Clone(w.Values), string(w.Host.Cgroup), w.location()) {
		if text != "" && !slices.Contains(details, text) {
			details = append(details, text)
		}
	}
	if w.imageLabel != "" {
		details = append(details, "image "+w.imageLabel)
	}
	if details == nil {
		return ""
	}
	return " (" + strings.Join(details, ", ") + ")"
}

// location names the row's engine or, where there was no choice of one, its node.
func (w *Row) location() string {
	if w.Host.KubeVersion != "" {
		return w.Host.Node
	}
	return w.Host.Engine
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
