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
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A recordSet holds records, reduced to what reports show. The zero recordSet is empty.
type recordSet struct {
	labs     map[string]*labSet
	examples exampleKind
	progress result.ProgressTracker
}

// A labSet is the records of one version of one lab.
type labSet struct {
	name   string
	source result.Source
	rows   map[rowKey]*row
	hosts  map[string]*result.Host
	// commands holds, for each command that made records, the flags that chose them.
	commands map[string]*command
	charted  []*row // the rows that keep an example with samples
	// images holds the images that each run of a case used, and pending the records that do not name theirs.
	images  map[runKey]string
	pending []*result.Record
	// points holds the runs of a search for limits.
	points []result.Point
	// hasOtherVersions says that the records also hold another version of the lab.
	hasOtherVersions bool
	// lastRun is when the newest of its records was started.
	lastRun time.Time
	// runIDs holds the commands that made its records, and stoppedEarly says which of them did not finish, or is "".
	runIDs       map[string]bool
	stoppedEarly string
}

type rowKey struct {
	name, params, host string
	// images lists the digests, so that runs of different images are never taken for repeats.
	images string
}

// A row is the runs of one case on one host.
type row struct {
	rowKey
	// imageLabel tells the row from others that differ only in their images, if there are any.
	imageLabel string
	order      int
	axes       []string
	values     []string // of the axes
	host       *result.Host

	runs      result.Tally   // every run
	verdict   result.Verdict // the one that counts
	summaries int
	score     result.Score
	columns   []*series
	notes     []note
	versions  []string // of Go
	elapsedMS int64
	// shown identifies the run whose timeline, output and charts stand for the row.
	shown   *runRank
	example *example
}

// A series is the values of one column over a row's runs.
type series struct {
	result.Column
	values, totals []metric.Value
	// text and legend hold the result of cellText, once all the values are in.
	text, legend string
}

func (s *recordSet) add(r *result.Record) {
	if s.labs == nil {
		s.labs = map[string]*labSet{}
	}
	key := r.Lab + " " + r.Source.Hash
	// Each run of a search has a lab of its own, and together they make one curve.
	if r.Point != nil {
		key = r.Lab + " " + r.RunID
	}
	if s.labs[key] == nil {
		s.labs[key] = &labSet{
			name:     r.Lab,
			source:   r.Source,
			rows:     map[rowKey]*row{},
			hosts:    map[string]*result.Host{},
			commands: map[string]*command{},
			images:   map[runKey]string{},
			runIDs:   map[string]bool{},
		}
	}
	l := s.labs[key]
	l.source.File = min(l.source.File, r.Source.File)
	if r.StartedAt.After(l.lastRun) {
		l.lastRun = r.StartedAt
	}
	l.addCommand(r)
	l.runIDs[r.RunID] = true
	s.progress.Add(r)
	if r.Point != nil {
		l.points = append(l.points, *r.Point)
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

func (l *labSet) addTo(images string, r *result.Record, examples exampleKind) {
	w := l.rowOf(r, images)
	w.add(r)
	l.considerExample(w, r, examples)
}

// caseKey identifies a record's case and host.
func caseKey(r *result.Record) rowKey {
	h := r.Host
	return rowKey{name: r.Case, params: paramsText(r), host: fmt.Sprint(h.Cgroup, " ", h.Engine, " ", h.Key())}
}

func (l *labSet) rowOf(r *result.Record, images string) *row {
	h, key := r.Host, caseKey(r)
	key.images = images
	if l.rows[key] == nil {
		if l.hosts[key.host] == nil {
			l.hosts[key.host] = &h
		}
		w := &row{
			rowKey:  key,
			order:   r.Source.Order,
			axes:    axesOf(r),
			host:    l.hosts[key.host],
			runs:    result.Tally{},
			verdict: result.Skip,
		}
		for _, axis := range w.axes {
			w.values = append(w.values, r.Params[axis])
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

func (w *row) add(r *result.Record) {
	if !r.Provisional {
		w.verdict = result.Worst(w.verdict, r.Verdict)
		w.noteVerdict(r)
	}
	if r.Settings != nil {
		w.note(noteSettings, describeSettings(r.Settings))
	}
	for _, finding := range r.Findings {
		w.note(noteFinding, finding.Text+" "+finding.Evidence)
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
	w.runs[r.Verdict]++
	w.elapsedMS += int64(r.ElapsedMS)
	for _, c := range r.Columns {
		i := slices.IndexFunc(w.columns, func(s *series) bool { return sameColumn(s.Column, c) })
		if i < 0 {
			i, w.columns = len(w.columns), append(w.columns, &series{Column: c})
		}
		w.columns[i].values = append(w.columns[i].values, c.Value)
		if !c.Of.IsZero() {
			w.columns[i].totals = append(w.columns[i].totals, c.Of)
		}
	}
	for name, v := range r.Observed {
		if strings.HasSuffix(name, metric.GoVersion) {
			w.versions = insert(w.versions, v.String(), strings.Compare)
		}
	}
	for _, c := range r.Containers {
		for _, warning := range c.Warnings {
			w.note(noteWarning, warning)
		}
	}
}

// insert adds a value to a sorted set.
func insert[T any](set []T, value T, compare func(a, b T) int) []T {
	if i, found := slices.BinarySearchFunc(set, value, compare); !found {
		return slices.Insert(set, i, value)
	}
	return set
}

func (s *recordSet) sortedLabs() []*labSet {
	var labs []*labSet
	for _, key := range slices.Sorted(maps.Keys(s.labs)) {
		s.labs[key].resolveImages(s.examples)
		s.labs[key].stoppedEarly = describeEarlyStops(&s.progress, slices.Sorted(maps.Keys(s.labs[key].runIDs)))
		labs = append(labs, s.labs[key])
		if n := len(labs); n > 1 && labs[n-2].name == labs[n-1].name {
			labs[n-2].hasOtherVersions, labs[n-1].hasOtherVersions = true, true
		}
	}
	return labs
}

// sortedRows returns the rows as the lab lists its cases. Records of several runs
// may number one case differently, so a case stands where it first did.
func (l *labSet) sortedRows() []*row {
	first := map[string]int{}
	for _, w := range l.rows {
		if at, seen := first[w.name]; !seen || w.order < at {
			first[w.name] = w.order
		}
	}
	return slices.SortedFunc(maps.Values(l.rows), func(a, b *row) int {
		return cmp.Or(first[a.name]-first[b.name], strings.Compare(a.name, b.name), compareRows(a, b))
	})
}

func compareRows(a, b *row) int {
	return cmp.Or(a.order-b.order, strings.Compare(a.name, b.name), strings.Compare(a.params, b.params),
		strings.Compare(a.rowKey.host, b.rowKey.host), strings.Compare(a.images, b.images))
}
