package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
)

// maxUncheckedNamed is the most entries that the note on what was not checked names.
const maxUncheckedNamed = 20

// addUnchecked records a heap setting whose value is not known or not valid.
func (c *Container) addUnchecked(setting string, at manifest.Position) {
	c.unchecked = append(c.unchecked, fmt.Sprintf("%.60s at %s:%d", setting, at.File, at.Line))
}

// unchecked returns a note on what may hold a heap setting that got no warning, or "".
func (e *Explanation) unchecked() string {
	all := map[string]bool{}
	for _, c := range e.containers() {
		for _, name := range c.unchecked {
			all[name] = true
		}
	}
	names := slices.Sorted(maps.Keys(all))
	if len(names) > maxUncheckedNamed {
		names = append(names[:maxUncheckedNamed], fmt.Sprint("and ", len(names)-maxUncheckedNamed, " more"))
	}
	if len(names) == 0 {
		return ""
	}
	return "These values could not be read, so any heap setting in them is not checked: " +
		strings.Join(names, ", ") + "."
}
