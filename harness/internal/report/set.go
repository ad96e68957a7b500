// Package report turns records into tables, pages and comparisons. It reads
// nothing but records, and the same records give the same bytes in any order.
package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A RecordSet holds records, reduced to what reports show. The zero recordSet is empty.
type RecordSet struct {
	labs     map[string]*Lab
	examples exampleKind
	progress result.ProgressTracker
}

// A Lab is the records of one version of one lab.
type Lab struct {
	Name   string
	Source result.Source
	rows   map[rowKey]*Row
	hosts  map[string]*result.Host
	// commands holds, for each command that made records, the flags that chose them.
	commands map[string]*command
	charted  []*Row // the rows that keep an example with samples
	// Images holds the images that each run of a case used, and pending the records that do not name theirs.
	images  map[runKey]string
	pending []*result.Record
	// points holds the runs of a search for limits.
	points []result.Point
	// proof holds the tables of the run that completed its proof.
	proof []render.Table
	// footer says how much to add below its tables and charts.
	footer Footer
	// captions and tableTitles are the writer's own, for each table in turn.
	captions, tableTitles []string
	// isRetitled says that its title is the writer's own.
	isRetitled bool
	// hasOtherVersions says that the records also hold another version of the lab.
	hasOtherVersions bool
	// lastRun is when the newest of its records was started.
	lastRun time.Time
	// runIDs holds the commands that made its records, and stoppedEarly says which of them did not finish, or is "".
	runIDs       map[string]bool
	StoppedEarly string
}

type rowKey struct {
	Name, Params, HostKey string
	// Images lists the digests, so that runs of different images are never taken for repeats.
	Images string
}

// A Row is the runs of one case on one host.
type Row struct {
	rowKey
	// label stands for its name in tables and charts.
	label       string
	highlighted bool
	// imageLabel tells the row from others that differ only in their images, if there are any.
	imageLabel string
	order      int
	Axes       []string
	Values     []string // of the axes
	Host       *result.Host

	Runs      result.Tally   // every run
	verdict   result.Verdict // the one that counts
	busyRuns  int            // those that ended in error because the host was busy
	summaries int
	score     result.Score
	Columns   []*Series
	notes     []note
	Versions  []string // of Go
	elapsedMS int64
	// shown identifies the run whose timeline, output and charts stand for the row.
	shown   *runRank
	example *example
}

// A Series is the values of one column over a row's runs.
type Series struct {
	result.Column
	Values, totals []metric.Value
	// text and legend hold the result of cellText, once all the values are in.
	text, legend string
}

// LeaveOut takes in a record that is not to be shown. It still tells how far its command got.
func (s *RecordSet) LeaveOut(r *result.Record) { s.progress.Add(r) }

// Add takes in a record.
func (s *RecordSet) Add(r *result.Record) {
	if s.labs == nil {
		s.labs = map[string]*Lab{}
	}
	key := r.Lab + " " + r.Source.Hash
	// Each run of a search has a lab of its own, and together they make one curve.
	if r.Point != nil {
		key = r.Lab + " " + r.RunID
	}
	if s.labs[key] == nil {
		s.labs[key] = &Lab{
			Name:     r.Lab,
			Source:   r.Source,
			rows:     map[rowKey]*Row{},
			hosts:    map[string]*result.Host{},
			commands: map[string]*command{},
			images:   map[runKey]string{},
			runIDs:   map[string]bool{},
		}
	}
	l := s.labs[key]
	l.Source.File = min(l.Source.File, r.Source.File)
	if r.StartedAt.After(l.lastRun) {
		l.lastRun = r.StartedAt
	}
	l.addCommand(r)
	l.runIDs[r.RunID] = true
	s.progress.Add(r)
	if r.Point != nil {
		l.points = append(l.points, *r.Point)
	}
	if r.Sizing != nil {
		l.proof = sizingTables(r)
	}
	images, known := imagesOf(r)
	if !known {
		l.pending = append(l.pending, r)
		return
	}
	run := runKey{caseKey(r), r.RunID}
	l.images[run] = max(l.images[run], images)
	l.addTo(images, r, s.examples)
}

func (l *Lab) addTo(images string, r *result.Record, examples exampleKind) {
	w := l.rowOf(r, images)
	w.add(r)
	l.considerExample(w, r, examples)
}

// caseKey identifies a record's case and host.
func caseKey(r *result.Record) rowKey {
	h := r.Host
	return rowKey{Name: r.Case, Params: paramsText(r), HostKey: fmt.Sprint(h.Cgroup, " ", h.Engine, " ", h.Key())}
}

func (l *Lab) rowOf(r *result.Record, images string) *Row {
	h, key := r.Host, caseKey(r)
	key.Images = images
	if l.rows[key] == nil {
		if l.hosts[key.HostKey] == nil {
			l.hosts[key.HostKey] = &h
		}
		w := &Row{
			rowKey:      key,
			label:       cmp.Or(r.Source.Label, r.Case),
			highlighted: r.Source.Highlight,
			order:       r.Source.Order,
			Axes:        axesOf(r),
			Host:        l.hosts[key.HostKey],
			Runs:        result.Tally{},
			verdict:     result.Skip,
		}
		for _, axis := range w.Axes {
			w.Values = append(w.Values, r.Params[axis])
		}
		l.rows[key] = w
	}
	l.rows[key].order = min(l.rows[key].order, r.Source.Order)
	return l.rows[key]
}

func axesOf(r *result.Record) []string {
	if len(r.Source.Axes) == len(r.Params) {
		return r.Source.Axes
	}
	return slices.Sorted(maps.Keys(r.Params))
}

// paramsText returns a record's matrix values, as in "go=1.25 limits.cpus=1".
func paramsText(r *result.Record) string {
	var pairs []string
	for _, axis := range axesOf(r) {
		pairs = append(pairs, axis+"="+r.Params[axis])
	}
	return strings.Join(pairs, " ")
}

func (w *Row) add(r *result.Record) {
	if !r.Provisional {
		w.verdict = result.Worst(w.verdict, r.Verdict)
		w.noteVerdict(r)
	}
	if r.Settings != nil {
		w.note(noteSettings, describeSettings(r.Settings))
	}
	for _, finding := range r.Findings {
		w.note(noteFinding, strings.Join(strings.Fields(finding.Text+" "+finding.Evidence+" "+finding.Fix), " "))
	}
	if r.Retries > 0 {
		w.note(noteWarning, "a run was repeated, because a hypervisor had disturbed the host")
	}
	for _, caution := range r.Cautions {
		w.note(noteCaution, caution)
	}
	if r.Summary {
		w.summaries++
		if r.Score != nil {
			w.score.K, w.score.N = w.score.K+r.K, w.score.N+r.N
		}
		return
	}
	w.Runs[r.Verdict]++
	if r.Busy {
		w.busyRuns++
	}
	w.elapsedMS += int64(r.ElapsedMS)
	for _, c := range r.Columns {
		i := slices.IndexFunc(w.Columns, func(s *Series) bool { return sameColumn(s.Column, c) })
		if i < 0 {
			i, w.Columns = len(w.Columns), append(w.Columns, &Series{Column: c})
		}
		w.Columns[i].Values = append(w.Columns[i].Values, c.Value)
		if !c.Of.IsZero() {
			w.Columns[i].totals = append(w.Columns[i].totals, c.Of)
		}
	}
	for name, v := range r.Observed {
		if strings.HasSuffix(name, metric.GoVersion) {
			w.Versions = Insert(w.Versions, v.String(), strings.Compare)
		}
	}
	for _, c := range r.Containers {
		for _, warning := range c.Warnings {
			w.note(noteWarning, warning)
		}
	}
}

// Insert adds a value to a sorted set.
func Insert[T any](set []T, value T, compare func(a, b T) int) []T {
	if i, found := slices.BinarySearchFunc(set, value, compare); !found {
		return slices.Insert(set, i, value)
	}
	return set
}

// SortedLabs returns the labs by name. Call it after the last Add.
func (s *RecordSet) SortedLabs() []*Lab {
	var labs []*Lab
	for _, key := range slices.Sorted(maps.Keys(s.labs)) {
		s.labs[key].resolveImages(s.examples)
		s.labs[key].StoppedEarly = describeEarlyStops(&s.progress, slices.Sorted(maps.Keys(s.labs[key].runIDs)))
		labs = append(labs, s.labs[key])
		if n := len(labs); n > 1 && labs[n-2].Name == labs[n-1].Name {
			labs[n-2].hasOtherVersions, labs[n-1].hasOtherVersions = true, true
		}
	}
	return labs
}

// SortedRows returns the rows as the lab lists its cases. Records of several runs
// may number one case differently, so a case stands where it first did.
func (l *Lab) SortedRows() []*Row {
	first := map[string]int{}
	for _, w := range l.rows {
		if at, seen := first[w.Name]; !seen || w.order < at {
			first[w.Name] = w.order
		}
	}
	return slices.SortedFunc(maps.Values(l.rows), func(a, b *Row) int {
		return cmp.Or(first[a.Name]-first[b.Name], strings.Compare(a.Name, b.Name), compareRows(a, b))
	})
}

func compareRows(a, b *Row) int {
	return cmp.Or(a.order-b.order, strings.Compare(a.Name, b.Name), strings.Compare(a.Params, b.Params),
		strings.Compare(a.HostKey, b.HostKey), strings.Compare(a.Images, b.Images))
}
