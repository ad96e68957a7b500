package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// maxAcross is the most columns that a pivot may spread one value over.
const maxAcross = 4

const separator = "\x00"

// A field is a key or a column as text, with one text for each row.
type field struct {
	render.Heading
	texts []string
	// headings holds what each text of a key is called as the heading of a column.
	headings []string
}

// layOut turns a table into text, with the legends that its cells need. Unless the style is full it folds the rows.
// What never varies goes to the caption, and a single column over several keys is pivoted.
func (t *table) layOut(style render.Style) render.Table {
	legends := map[string]bool{}
	if !style.Full {
		t.leaveOutEmulated()
		t.foldKeys()
	}
	keys, measures, constants := t.fields(style, legends)
	out, pivoted := t.pivot(keys, measures)
	if style.Full || !pivoted {
		if !style.Full {
			t.foldRows()
			keys, measures, constants = t.fields(style, legends)
		}
		out = t.flat(slices.Concat(keys, measures), style.Full || measures == nil)
	}
	out.Title, out.Wrap = cmp.Or(t.title, out.Title), !style.Full
	for _, m := range t.members() {
		for _, n := range m.notes {
			if n.kind == string(result.KnownBug) {
				legends["The known bug is "+n.text+"."] = true
			}
		}
	}
	sentences := slices.Concat([]string{out.Caption}, constants, t.foldCaption(), slices.Sorted(maps.Keys(legends)))
	out.Caption = strings.TrimSpace(strings.Join(sentences, " "))
	return out
}

// fields returns the keys and the columns that the table shows, and a sentence for each of those that never vary.
func (t *table) fields(style render.Style, legends map[string]bool) (keys, measures []field, constants []string) {
	isKnown := func(f field) bool { return varies(f.texts) || f.texts[0] != render.Missing && f.texts[0] != "" }
	var shared, unmeasured []string
	for i, k := range t.keys {
		switch f := t.keyField(i); {
		case !isKnown(f):
		case i == 0 && len(t.keys) > 1 && t.keys[1].isSubject && !varies(f.texts) && !style.Full &&
			f.texts[0] != t.rows[0].members[0].Name: // a label reads as a sentence
			constants = append(constants, f.texts[0]+".")
		case i == 0 || k.pinned || varies(f.texts):
			keys = append(keys, f)
		case k.fact != factTiming && (k.fact != factCgroup && k.fact != factEngine || t.leftOut == nil):
			shared = append(shared, k.describe(f.texts[:1]))
		}
	}
	if shared != nil {
		constants = append(constants, "Every case ran with "+render.List(shared)+".")
	}
	all := make([]field, len(t.columns))
	for j := range t.columns {
		all[j] = t.columnField(j, legends)
	}
	// If no column varies, that is the finding, and it belongs in the table.
	keepAll := style.Full || !slices.ContainsFunc(all, func(f field) bool { return varies(f.texts) })
	for j, f := range all {
		// A heading such as "Misses its limit" makes no sentence with yes or no.
		isBoolean := t.rows[0].merged(j).Has(metric.Boolean)
		switch {
		case f.texts[0] == render.Missing && !varies(f.texts):
			unmeasured = append(unmeasured, f.Text)
		case varies(f.texts) || keepAll || t.columns[j].Pin || isBoolean || f.texts[0] == "":
			measures = append(measures, f)
		default:
			constants = append(constants, fmt.Sprintf("%s: %s in every case.", f.Text, f.texts[0]))
		}
	}
	if unmeasured != nil {
		constants = append(constants, "Not measured: "+strings.Join(unmeasured, ", ")+".")
	}
	return keys, measures, constants
}

func (t *table) keyField(k int) field {
	f := field{Heading: render.Heading{Text: t.keys[k].heading}}
	count, others := len(t.valuesOf(k)), t.otherDifferences(k)
	for _, r := range t.rows {
		text := strings.Join(r.labels[k], ", ")
		if t.keys[k].fact == factEngine {
			text = t.keys[k].describe(r.labels[k])
		}
		if n := len(r.labels[k]); n == 1 {
			text += others[r]
		} else if n == count && n == 2 {
			text = "both"
		} else if n == count && n > 2 {
			text = "all"
		}
		f.texts, f.headings = append(f.texts, text), append(f.headings, t.keys[k].describe(r.labels[k])+others[r])
	}
	// Rows that each cover all the values still have to say what those are.
	if !varies(f.texts) {
		f.texts = slices.Repeat([]string{render.List(t.rows[0].labels[k])}, len(t.rows))
	}
	return f
}

func (t *table) columnField(column int, legends map[string]bool) field {
	f := field{Heading: render.Heading{Text: t.columns[column].Heading}}
	for _, r := range t.rows {
		text, legend := r.text(column)
		if legend != "" {
			legends[legend] = true
		}
		f.texts, f.Right = append(f.texts, text), f.Right || r.merged(column).Has(metric.Number)
	}
	return f
}

// flat returns the table with a column for each field, and one for the verdicts unless all are plain.
func (t *table) flat(fields []field, alwaysShowVerdicts bool) render.Table {
	var out render.Table
	for _, f := range fields {
		out.Head = append(out.Head, f.Heading)
	}
	showVerdicts := alwaysShowVerdicts || t.mixesPassedAndObserved() ||
		slices.ContainsFunc(t.rows, func(r *tableRow) bool { return !r.isPlain() })
	isOther := func(r *tableRow) bool {
		return !r.isPlain() && (r.verdictText() != string(result.KnownBug) || r.members[0].issue() == "")
	}
	hasOnlyBugs := !alwaysShowVerdicts && !t.mixesPassedAndObserved() && !slices.ContainsFunc(t.rows, isOther)
	heading, text := "Verdict", (*tableRow).verdictText
	if hasOnlyBugs {
		heading, text = "Known bug", func(r *tableRow) string { return cmp.Or(r.members[0].issue(), "no") }
	}
	if showVerdicts {
		out.Head = append(out.Head, render.Heading{Text: heading})
	}
	for i, r := range t.rows {
		var cells []render.Cell
		for _, f := range fields {
			cells = append(cells, render.Cell{Text: f.texts[i], Highlight: r.isHighlighted() && f.texts[i] != ""})
		}
		if showVerdicts {
			cells = append(cells, r.verdictCell(text(r)))
		}
		out.Rows = append(out.Rows, cells)
	}
	return out
}

// pivot spreads the only column over the values of the last keys. It does so only where that leaves no holes.
func (t *table) pivot(keys, measures []field) (render.Table, bool) {
	// At least one key that varies stays at the side.
	first := slices.IndexFunc(keys, func(f field) bool { return varies(f.texts) })
	split := len(keys)
	for split > first+1 && len(distinct(keys[split-1:])) <= maxAcross {
		split--
	}
	if len(measures) != 1 || first < 0 || split == len(keys) || t.mixesPassedAndObserved() {
		return render.Table{}, false
	}
	down, across, measure := keys[:split], keys[split:], measures[0]
	columns := distinct(across)
	if len(columns) < 2 || len(distinct(down))*len(columns) != len(t.rows) {
		return render.Table{}, false
	}

	var out render.Table
	for _, f := range down {
		out.Head = append(out.Head, f.Heading)
	}
	out.Head = append(out.Head, make([]render.Heading, len(columns))...)
	for i := range t.rows {
		out.Head[len(down)+slices.Index(columns, joined(across, i))] =
			render.Heading{Text: pivotHeading(across, i), Right: measure.Right}
	}
	if t.title == "" {
		out.Title = measure.Text
	} else {
		out.Caption = fmt.Sprintf("The table shows %s.", midSentence(measure.Text))
	}
	lines := map[string]int{}
	for i, r := range t.rows {
		at, seen := lines[joined(down, i)]
		if !seen {
			at, lines[joined(down, i)] = len(out.Rows), len(out.Rows)
			out.Rows = append(out.Rows, make([]render.Cell, len(out.Head)))
			for j, f := range down {
				out.Rows[at][j].Text = f.texts[i]
			}
		}
		cell := render.Cell{Text: measure.texts[i], Highlight: r.isHighlighted()}
		if !r.isPlain() {
			cell = r.verdictCell(cell.Text + " (" + r.verdictText() + ")")
		}
		out.Rows[at][len(down)+slices.Index(columns, joined(across, i))] = cell
	}
	return out, true
}

// pivotHeading names the column of a row's value. An engine that the cgroup version's label names is not repeated.
func pivotHeading(across []field, row int) string {
	heading := across[0].headings[row]
	for _, f := range across[1:] {
		if !strings.Contains(heading, "("+f.headings[row]+" ") {
			heading += ", " + f.headings[row]
		}
	}
	return heading
}

// midSentence lowers the first letter of a heading, unless its first word is a name such as GOMAXPROCS or CPU.
func midSentence(heading string) string {
	first, size := utf8.DecodeRuneInString(heading)
	firstWord, _, _ := strings.Cut(heading[size:], " ")
	if firstWord != strings.ToLower(firstWord) || heading == "" || heading == "Go" {
		return heading
	}
	return string(unicode.ToLower(first)) + heading[size:]
}

// joined returns the texts of the fields in one row.
func joined(fields []field, row int) string {
	texts := make([]string, len(fields))
	for i, f := range fields {
		texts[i] = f.texts[row]
	}
	return strings.Join(texts, separator)
}

// distinct returns the different combinations of the fields, as they first appear.
func distinct(fields []field) []string {
	var combinations []string
	seen := map[string]bool{}
	for i := range fields[0].texts {
		if text := joined(fields, i); !seen[text] {
			seen[text], combinations = true, append(combinations, text)
		}
	}
	return combinations
}

// verdictCell returns a cell that is styled by the row's verdict.
func (r *tableRow) verdictCell(text string) render.Cell {
	w := r.members[0].Row
	v := w.OverallVerdict()
	cell := render.Cell{
		Text: text, Link: linkTo(w.issue()), Color: ColorOf(v), Class: string(v),
		Highlight: v == result.Fail || v == result.Error || v == result.KnownBug,
	}
	if w.hasCaution() && !cell.Highlight {
		cell.Color, cell.Class, cell.Highlight = ColorOf(noteCaution), noteCaution, true
	}
	return cell
}

// mixesPassedAndObserved reports whether some rows had checks and others none, which a reader has to be able to tell.
func (t *table) mixesPassedAndObserved() bool {
	has := func(v result.Verdict) bool {
		return slices.ContainsFunc(t.rows, func(r *tableRow) bool { return r.members[0].OverallVerdict() == v })
	}
	return has(result.Pass) && has(result.Observed)
}
