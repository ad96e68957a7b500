package why

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// An event is an Event of Kubernetes, of the core API or of events.k8s.io. Equal events are one object with a count.
type event struct {
	Metadata struct{ Namespace, UID string }
	Reason   string
	// Each pair holds one thing under its two names.
	InvolvedObject, Regarding                corev1.ObjectReference
	Message, Note                            string
	Count, DeprecatedCount                   int
	FirstTimestamp, DeprecatedFirstTimestamp metav1.Time
	LastTimestamp, DeprecatedLastTimestamp   metav1.Time
	// The scheduler sets these in place of the count and the two times.
	EventTime time.Time
	Series    struct {
		Count            int
		LastObservedTime time.Time
	}
}

func (e *event) object() corev1.ObjectReference { return cmp.Or(e.InvolvedObject, e.Regarding) }
func (e *event) count() int                     { return cmp.Or(e.Series.Count, e.Count, e.DeprecatedCount, 1) }

func (e *event) text() string {
	return strings.TrimSpace(strings.TrimPrefix(cmp.Or(e.Message, e.Note), "(combined from similar events): "))
}

func (e *event) first() time.Time {
	return cmp.Or(e.FirstTimestamp.Time, e.DeprecatedFirstTimestamp.Time, e.EventTime, e.LastTimestamp.Time)
}

func (e *event) last() time.Time {
	return cmp.Or(e.Series.LastObservedTime, e.LastTimestamp.Time, e.DeprecatedLastTimestamp.Time, e.first())
}

// happenedIn reports whether the event is known to have happened between two times.
func (e *event) happenedIn(from, to time.Time) bool {
	return isWithin(e.first(), from, to) || isWithin(e.last(), from, to)
}

// mayHaveHappenedIn also allows for the times between its first and its last, which are not kept.
func (e *event) mayHaveHappenedIn(from, to time.Time) bool {
	return e.happenedIn(from, to) || e.count() > 2 && e.first().Before(from) && e.last().After(to)
}

// isAbout reports whether a pod's event is about one of its containers.
func (e *event) isAbout(container string) bool {
	path := e.object().FieldPath
	return strings.HasSuffix(path, "{"+container+"}") || path == "" && strings.Contains(e.text(), " "+container+" ")
}

// An eventList is in order of the last time of each.
type eventList []*event

// where returns the events with a reason, whose message holds a text.
func (l eventList) where(reason, text string) eventList {
	return l.keep(func(e *event) bool { return e.Reason == reason && strings.Contains(e.text(), text) })
}

func (l eventList) keep(wanted func(*event) bool) eventList {
	var kept eventList
	for _, e := range l {
		if wanted(e) {
			kept = append(kept, e)
		}
	}
	return kept
}

// latest returns nil for an empty list.
func (l eventList) latest() *event {
	if len(l) == 0 {
		return nil
	}
	return l[len(l)-1]
}

func (l eventList) count() (total int) {
	for _, e := range l {
		total += e.count()
	}
	return total
}

// evidence returns the last few events, with their messages masked.
func (l eventList) evidence(mask func(string) string) []Evidence {
	const most = 4
	var evidence []Evidence
	for _, e := range l[max(len(l)-most, 0):] {
		text := e.Reason + ": " + mask(e.text())
		if e.count() > 1 {
			text += " (" + times(e.count()) + ")"
		}
		source := "event"
		if e.object().Kind == "Node" {
			source = "node event"
		}
		evidence = append(evidence, Evidence{known(e.last()), source, text})
	}
	return evidence
}

// An objectKey names an object of a cluster. Its kind is as in the API.
type objectKey struct{ kind, namespace, name string }

func groupEvents(all eventList) map[objectKey]eventList {
	slices.SortStableFunc(all, func(a, b *event) int { return a.last().Compare(b.last()) })
	groups, seen := map[objectKey]eventList{}, map[string]bool{}
	for _, e := range all {
		object := e.object()
		key := objectKey{object.Kind, cmp.Or(object.Namespace, e.Metadata.Namespace), object.Name}
		if object.Kind == "Node" {
			key.namespace = ""
		}
		if !seen[e.Metadata.UID] {
			groups[key], seen[e.Metadata.UID] = append(groups[key], e), e.Metadata.UID != ""
		}
	}
	return groups
}
