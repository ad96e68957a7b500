package why

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

const (
	// maxInFull is the most answers that are each written in full.
	maxInFull = 3
	// maxInGroup is the most that a group lists.
	maxInGroup = 20
)

// HasUnknown reports whether a cause is unknown. In a list of everything, routine ends do not count.
func HasUnknown(answers []Answer, isEverything bool) bool {
	return slices.ContainsFunc(answers, func(a Answer) bool {
		return a.Cause == Unknown && (!a.isRoutine || !isEverything)
	})
}

// Write writes answers as text. If they are of a whole namespace, engine or file, it leaves out the routine ends.
func Write(out io.Writer, style render.Style, answers []Answer, isEverything bool) error {
	w := bufio.NewWriter(out)
	isQuiet := func(a Answer) bool { return a.Cause == None || a.isRoutine && isEverything }
	// The containers of an evicted pod all have the same answer.
	shown := slices.CompactFunc(slices.DeleteFunc(slices.Clone(answers), isQuiet), func(a, b Answer) bool {
		return a.Summary == b.Summary && a.Namespace == b.Namespace
	})
	quiet := len(answers) - len(slices.DeleteFunc(slices.Clone(answers), isQuiet))
	switch {
	case len(answers) == 0:
		fmt.Fprintln(w, "There is no container, and no event of one that has ended.")
	case len(answers) == 1:
		answers[0].write(w, style)
	case len(shown) == 0:
		fmt.Fprintf(w, "None of the %d containers has died or is stuck.\n", quiet)
	case len(shown) == 1 || len(shown) <= maxInFull && !isEverything || style.Full:
		for i, a := range shown {
			if i > 0 {
				fmt.Fprint(w, "\n\n")
			}
			a.write(w, style)
		}
		writeOthers(w, quiet)
	default:
		writeGroups(w, style, shown)
		writeOthers(w, quiet)
		fmt.Fprintln(w, "\nFor the evidence and what to do, name one of them, or add --full.")
	}
	return w.Flush()
}

func writeOthers(w *bufio.Writer, count int) {
	if count > 0 {
		fmt.Fprintf(w, "\nNothing is known to have gone wrong with %s.\n", render.Plural(count, "other container"))
	}
}

func writeGroups(w *bufio.Writer, style render.Style, answers []Answer) {
	groups, counts := map[Cause][]Answer{}, map[Cause]int{}
	for _, a := range answers {
		groups[a.Cause] = append(groups[a.Cause], a)
		counts[a.Cause]++
	}
	hasNamespaces := slices.ContainsFunc(answers, func(a Answer) bool { return a.Namespace != answers[0].Namespace })
	fmt.Fprintln(w, style.Paint(render.Bold,
		fmt.Sprintf("%d containers or pods have died or are stuck: %s.", len(answers), describeCounts(counts))))
	for _, row := range causes {
		group := groups[row.Cause]
		if group == nil {
			continue
		}
		slices.SortStableFunc(group, func(a, b Answer) int { return timeOf(b.At).Compare(timeOf(a.At)) })
		fmt.Fprintf(w, "\n%s: %s\n", style.Paint(render.Bold, string(row.Cause)), row.meaning)
		for _, a := range group[:min(len(group), maxInGroup)] {
			text := strings.TrimSpace(a.Summary + " " + a.describeEnds())
			if hasNamespaces {
				text = a.Namespace + ": " + text
			}
			writeItem(w, text)
		}
		if more := len(group) - maxInGroup; more > 0 {
			writeItem(w, fmt.Sprintf("There are %d earlier ones.", more))
		}
	}
}

// writeItem writes an indented paragraph, whose further lines are indented more.
func writeItem(w *bufio.Writer, text string) {
	first, rest, _ := strings.Cut(render.Wrap(text), "\n")
	fmt.Fprint(w, "  ", first, "\n", render.Indent("    ", rest))
}

func times(count int) string { return render.Plural(count, "time") }

func describeCounts(counts map[Cause]int) string {
	var parts []string
	for _, row := range causes {
		if counts[row.Cause] > 0 {
			parts = append(parts, fmt.Sprint(counts[row.Cause], " ", row.Cause))
		}
	}
	return render.List(parts)
}

func (a Answer) describeEnds() string {
	total := 0
	for _, count := range a.Ends {
		total += count
	}
	if total == 0 {
		return ""
	}
	return fmt.Sprintf("It has ended %s: %s.", times(total), describeCounts(a.Ends))
}

// write keeps the first line whole, so that a script can take it.
func (a Answer) write(w *bufio.Writer, style render.Style) {
	fmt.Fprintln(w, style.Paint(render.Bold, render.Printable(a.Summary)))
	if since := strings.TrimSpace(a.describeEnds() + " " + a.Now); since != "" {
		fmt.Fprint(w, render.Wrap(since))
	}
	heading := func(text string, lines int) {
		if lines > 0 {
			fmt.Fprintf(w, "\n%s\n", text)
		}
	}
	heading("These causes remain:", len(a.Possible))
	for _, cause := range a.Possible {
		writeItem(w, fmt.Sprintf("%s: %s", cause, cause.meaning()))
	}
	heading("Evidence, with times in UTC:", len(a.Evidence))
	for _, e := range a.Evidence {
		a.writeEvidence(w, e)
	}
	heading("The end of its log:", len(a.Log))
	fmt.Fprint(w, render.Indent("  ", strings.Join(a.Log, "\n")))
	sections := []struct {
		heading string
		steps   []Step
	}{{"What to do:", a.Next}, {"Evidence that is missing:", a.Unread}}
	if a.Cause == Unknown && !a.isPlainExit {
		slices.Reverse(sections)
	}
	for _, section := range sections {
		heading(section.heading, len(section.steps))
		for _, step := range section.steps {
			fmt.Fprint(w, render.Indent("  ", render.Wrap(step.Text)), render.Indent("    ", step.Command))
		}
	}
}

// writeEvidence gives the day only where it is not that of the answer.
func (a Answer) writeEvidence(w *bufio.Writer, e Evidence) {
	stamp := ""
	if e.At != nil {
		if stamp = e.At.Format(time.DateTime); e.At.Format(time.DateOnly) == timeOf(a.At).Format(time.DateOnly) {
			stamp = e.At.Format(time.TimeOnly)
		}
	}
	first, rest, _ := strings.Cut(render.Wrap(e.Source+": "+e.Text), "\n")
	fmt.Fprintf(w, "  %-8s  %s\n%s", stamp, first, render.Indent(strings.Repeat(" ", 12), rest))
}
