package report

import (
	"slices"
	"strings"
)

// A labRow is a row with the name of its lab.
type labRow struct {
	lab, hash string
	// release is the version of cgrouplab that ran it.
	release string
	*row
}

func (w labRow) String() string { return w.lab + "/" + w.title() }

func (s *recordSet) allRows() []labRow {
	var rows []labRow
	for _, l := range s.sortedLabs() {
		for _, w := range l.sortedRows() {
			rows = append(rows, labRow{l.name, l.source.Hash, l.source.Cgrouplab, w})
		}
	}
	return rows
}

// matchKeys say what two rows of one case have to share, from the most to the
// least. An upgrade changes the host or the version of Go, and it is still the
// same case.
var matchKeys = []func(labRow) string{
	func(w labRow) string { return w.rowKey.host + " " + w.hash + " " + w.images },
	func(w labRow) string { return w.rowKey.host + " " + w.hash },
	func(w labRow) string { return w.rowKey.host },
	func(w labRow) string {
		return w.host.Spec + " " + w.host.Node + " " + string(w.host.Cgroup) + " " + w.host.Engine
	},
	func(w labRow) string { return string(w.host.Cgroup) + " " + w.host.Engine },
	func(w labRow) string { return w.host.Engine },
	func(w labRow) string { return string(w.host.Cgroup) },
	func(labRow) string { return "" },
}

// pair matches rows of two sets, wherever the match is the only one possible.
// It returns the pairs in a's order, and what is left of each side.
func pair(a, b []labRow) (pairs [][2]labRow, removed, added []labRow) {
	partners, taken := map[*row]labRow{}, map[*row]bool{}
	removed, added = slices.Clone(a), slices.Clone(b)
	for _, params := range []func(labRow) string{func(w labRow) string { return w.params }, paramsButGo} {
		for _, matchKey := range matchKeys {
			index := func(rows []labRow) map[string][]labRow {
				byKey := map[string][]labRow{}
				for _, w := range rows {
					key := strings.Join([]string{w.lab, w.name, params(w), matchKey(w)}, separator)
					byKey[key] = append(byKey[key], w)
				}
				return byKey
			}
			second := index(added)
			for key, first := range index(removed) {
				if len(first) == 1 && len(second[key]) == 1 {
					partners[first[0].row] = second[key][0]
					taken[first[0].row], taken[second[key][0].row] = true, true
				}
			}
			isTaken := func(w labRow) bool { return taken[w.row] }
			removed, added = slices.DeleteFunc(removed, isTaken), slices.DeleteFunc(added, isTaken)
		}
	}
	for _, w := range a {
		if taken[w.row] {
			pairs = append(pairs, [2]labRow{w, partners[w.row]})
		}
	}
	return pairs, removed, added
}

func paramsButGo(w labRow) string {
	var kept []string
	for i, axis := range w.axes {
		if axis != "go" {
			kept = append(kept, axis+"="+w.values[i])
		}
	}
	return strings.Join(kept, separator)
}
