package diff

import (
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/report"
)

// A labRow is a row with the name of its lab.
type labRow struct {
	lab, hash string
	// release is the version of cgrouplab that ran it.
	release string
	*report.Row
}

func (w labRow) String() string { return w.lab + "/" + w.Title() }

func (s *Side) allRows() []labRow {
	var rows []labRow
	for _, l := range s.set.SortedLabs() {
		for _, w := range l.SortedRows() {
			rows = append(rows, labRow{l.Name, l.Source.Hash, l.Source.Cgrouplab, w})
		}
	}
	return rows
}

// matchKeys say what two rows of one case have to share, from the most to the
// least. An upgrade changes the host or the version of Go, and it is still the
// same case.
var matchKeys = []func(labRow) string{
	func(w labRow) string { return w.HostKey + " " + w.hash + " " + w.Images },
	func(w labRow) string { return w.HostKey + " " + w.hash },
	func(w labRow) string { return w.HostKey },
	func(w labRow) string {
		return w.Host.Spec + " " + w.Host.Node + " " + string(w.Host.Cgroup) + " " + w.Host.Engine
	},
	func(w labRow) string { return string(w.Host.Cgroup) + " " + w.Host.Engine },
	func(w labRow) string { return w.Host.Engine },
	func(w labRow) string { return string(w.Host.Cgroup) },
	func(labRow) string { return "" },
}

// pair matches rows of two sets, wherever the match is the only one possible.
// It returns the pairs in a's order, and what is left of each side.
func pair(a, b []labRow) (pairs [][2]labRow, removed, added []labRow) {
	partners, taken := map[*report.Row]labRow{}, map[*report.Row]bool{}
	removed, added = slices.Clone(a), slices.Clone(b)
	for _, params := range []func(labRow) string{func(w labRow) string { return w.Params }, paramsButGo} {
		for _, matchKey := range matchKeys {
			index := func(rows []labRow) map[string][]labRow {
				byKey := map[string][]labRow{}
				for _, w := range rows {
					key := strings.Join([]string{w.lab, w.Name, params(w), matchKey(w)}, "\x00")
					byKey[key] = append(byKey[key], w)
				}
				return byKey
			}
			second := index(added)
			for key, first := range index(removed) {
				if len(first) == 1 && len(second[key]) == 1 {
					partners[first[0].Row] = second[key][0]
					taken[first[0].Row], taken[second[key][0].Row] = true, true
				}
			}
			isTaken := func(w labRow) bool { return taken[w.Row] }
			removed, added = slices.DeleteFunc(removed, isTaken), slices.DeleteFunc(added, isTaken)
		}
	}
	for _, w := range a {
		if taken[w.Row] {
			pairs = append(pairs, [2]labRow{w, partners[w.Row]})
		}
	}
	return pairs, removed, added
}

func paramsButGo(w labRow) string {
	var kept []string
	for i, axis := range w.Axes {
		if axis != "go" {
			kept = append(kept, axis+"="+w.Values[i])
		}
	}
	return strings.Join(kept, "\x00")
}
