package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// Total returns the number of the row's runs.
func (w *Row) Total() int { return w.Runs.Ran() + w.Runs[result.Skip] }

// OverallVerdict returns the verdict that counts. If the summary of the repeats was never written, as after an
// interrupt, their own verdicts count.
func (w *Row) OverallVerdict() result.Verdict {
	verdict := w.verdict
	for v := range w.Runs {
		if w.summaries == 0 {
			verdict = result.Worst(verdict, v)
		}
	}
	return verdict
}

// IsFailure reports whether the verdict that counts is a fail or an error.
func (w *Row) IsFailure() bool {
	return w.OverallVerdict() == result.Fail || w.OverallVerdict() == result.Error
}

// HostWasBusy reports whether the row ended in error, and only because its host was busy.
func (w *Row) HostWasBusy() bool {
	return w.OverallVerdict() == result.Error && w.busyRuns > 0 && w.busyRuns == w.Runs[result.Error]
}

// isUnanimous reports whether every run had the verdict that counts.
func (w *Row) isUnanimous() bool {
	return w.Runs[w.OverallVerdict()] == w.Total() && w.score.K == w.score.N
}

// isPlain reports whether every run passed, or had no checks, without a caution.
func (w *Row) isPlain() bool {
	verdict := w.OverallVerdict()
	return (verdict == result.Pass || verdict == result.Observed) && w.isUnanimous() && !w.hasCaution()
}

// issue returns the known bug that a row shows, if it shows one.
func (w *Row) issue() string {
	i := slices.IndexFunc(w.notes, func(n note) bool { return n.kind == string(result.KnownBug) })
	if i >= 0 && w.OverallVerdict() == result.KnownBug {
		return w.notes[i].text
	}
	return ""
}

// verdictText says how a row's runs went. One that failed is always counted.
func (w *Row) verdictText() string {
	verdict := w.OverallVerdict()
	switch {
	case w.Total() == 1:
		return string(verdict)
	case w.summaries > 0:
		return fmt.Sprintf("%s, held in %d of %d", verdict, w.score.K, w.score.N)
	}
	return fmt.Sprintf("%s, %d of %d", verdict, w.Runs[verdict], w.Total())
}

// verdictPhrases complete a sentence that begins with a number of runs.
var verdictPhrases = map[result.Verdict]string{
	result.Pass:     "passed",
	result.KnownBug: "showed a known bug",
	result.Fail:     "failed",
	result.Error:    "ended in error",
	result.Observed: "had no checks",
	result.Skip:     "did not run",
}

// describeVerdicts says how the runs of some rows went, as in "All 12 runs passed."
func describeVerdicts(rows []*Row) string {
	runs, total, cautions, failedTogether := result.Tally{}, 0, 0, 0
	for _, w := range rows {
		for v, n := range w.Runs {
			runs[v], total = runs[v]+n, total+n
		}
		if w.hasCaution() {
			cautions++
		}
		if w.IsFailure() && w.Runs[w.OverallVerdict()] == 0 {
			failedTogether++
		}
	}
	var sentence string
	var counts []string
	for _, v := range []result.Verdict{
		result.Pass, result.KnownBug, result.Fail, result.Error, result.Observed, result.Skip,
	} {
		switch {
		case runs[v] == 0:
		case total == 1:
			sentence = "The run " + verdictPhrases[v] + "."
		case runs[v] == total:
			sentence = fmt.Sprintf("All %d runs %s.", total, verdictPhrases[v])
		default:
			counts = append(counts, fmt.Sprint(runs[v], " ", verdictPhrases[v]))
			sentence = fmt.Sprintf("Of %d runs, %s.", total, render.List(counts))
		}
	}
	if failedTogether > 0 {
		sentence += fmt.Sprintf(" Cases that failed when their repeats were judged together: %d.", failedTogether)
	}
	if cautions > 0 {
		sentence += fmt.Sprintf(" Cases with a caution: %d.", cautions)
	}
	return strings.TrimSpace(sentence)
}

// describeEarlyStops says which of the commands with these IDs did not finish their runs, or returns "".
func describeEarlyStops(progress *result.ProgressTracker, runIDs []string) string {
	var sentences []string
	for _, id := range runIDs {
		if p, stopped := progress.StoppedEarly(id); stopped {
			sentences = append(sentences, fmt.Sprintf(
				"The results are incomplete: the command stopped early, after %d of its %d runs.", p.N, p.Of))
		}
	}
	return strings.Join(slices.Compact(sentences), " ")
}

// describeRuns says how the lab's runs went, and whether any are missing.
func (l *Lab) describeRuns(rows []*Row) string {
	return strings.TrimSpace(l.StoppedEarly + " " + describeVerdicts(rows))
}
