package why

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// This file finds out whether a kernel's log would have shown a kill.

// A span is the time for which a log has the lines of one machine.
type span struct {
	// names are the machine's. The output of dmesg has none.
	names    []string
	from, to time.Time
}

var (
	hostInLine = regexp.MustCompile(`^(?:\S+|\w{3} \d+ \S+) (\S+) kernel:`)
	// closingLine says when a log was saved, and may say on which node. A quiet kernel's last line can be days old.
	closingLine = regexp.MustCompile(`^\d{4}-\S+(?: (\S+))?$`)
)

// closingCommand returns the command that prints a closing line.
func closingCommand(node string) string { return command("date", strings.TrimSpace("+%FT%T%z "+node)) }

// cover extends the span of a line's machine.
func (l *KernelLog) cover(line kernelLine) {
	if line.at.IsZero() {
		return
	}
	if m := closingLine.FindStringSubmatch(line.text); m != nil {
		if len(l.spans) > 0 {
			last := &l.spans[len(l.spans)-1]
			last.names, last.to = append(last.names, strings.Fields(m[1])...), line.at
		}
		return
	}
	var names []string
	if m := hostInLine.FindStringSubmatch(line.text); m != nil {
		names = m[1:]
	}
	i := slices.IndexFunc(l.spans, func(s span) bool { return slices.Equal(s.names, names) })
	if i < 0 {
		i, l.spans = len(l.spans), append(l.spans, span{names: names, from: line.at})
	}
	l.spans[i].to = line.at
}

// With adds another machine's log, which may be nil.
func (l *KernelLog) With(other *KernelLog) *KernelLog {
	if other != nil {
		maps.Copy(l.kills, other.kills)
		l.unplaced, l.machineWide = append(l.unplaced, other.unplaced...), append(l.machineWide, other.machineWide...)
		l.spans, l.isMerged = append(l.spans, other.spans...), true
	}
	return l
}

// isOf reports whether a span is that of a node, or of an engine's machine if node is "". Where the names cannot be
// compared, the only log that was given is taken to be the right one.
func (l *KernelLog) isOf(s span, node string) bool {
	switch {
	case node == "": // a machine can get its name only after its boot, so one log may have several
		return !l.isMerged
	case s.names == nil:
		return len(l.spans) == 1 && !l.isMerged
	}
	return slices.ContainsFunc(s.names, func(name string) bool {
		// Either may have its domain.
		name, node := strings.ToLower(name)+".", strings.ToLower(node)+"."
		return strings.HasPrefix(name, node) || strings.HasPrefix(node, name)
	})
}

// rulesOutKill reports whether the log would show an OOM kill in the last minute of a start, and shows none. The kills
// up to the time explained are known to be of earlier starts.
func (l *KernelLog) rulesOutKill(e ending, node string, explained time.Time) bool {
	from, to := laterOf(e.startedAt, e.at.Add(-time.Minute)), e.at
	covers := func(s span) bool { return l.isOf(s, node) && !s.from.After(from) && !s.to.Before(to) }
	// The kernel's clock drifts from the time of day.
	mayBeThen := func(at time.Time) bool { return isWithin(at, from.Add(-time.Minute), to.Add(time.Minute)) }
	return slices.ContainsFunc(l.spans, covers) && !slices.ContainsFunc(l.unplaced, mayBeThen) &&
		!slices.ContainsFunc(l.kills[e.id], func(k oomKill) bool { return mayBeThen(k.at) && k.at.After(explained) })
}
