package result

// Progress says that a record is of the Nth run that a command finished, Of those that it planned.
type Progress struct {
	N  int `json:"n"`
	Of int `json:"of"`
}

// A ProgressTracker finds the commands whose records end before their last run. The zero value is ready to use.
type ProgressTracker struct {
	byRunID map[string]*commandProgress
}

type commandProgress struct {
	records int
	last    Progress
}

// Add counts a record.
func (t *ProgressTracker) Add(r *Record) {
	if r.Progress == nil {
		return
	}
	if t.byRunID == nil {
		t.byRunID = map[string]*commandProgress{}
	}
	p := t.byRunID[r.RunID]
	if p == nil {
		p = &commandProgress{}
		t.byRunID[r.RunID] = p
	}
	p.records++
	if r.Progress.N > p.last.N {
		p.last = *r.Progress
	}
}

// StoppedEarly returns how far a command got, if its records are the first of its runs and lack the rest. Records with
// gaps between them are a selection that someone made, and say nothing of how the command ended.
func (t *ProgressTracker) StoppedEarly(runID string) (Progress, bool) {
	p := t.byRunID[runID]
	if p == nil || p.last.N >= p.last.Of || p.records != p.last.N {
		return Progress{}, false
	}
	return p.last, true
}
