package manifest

import (
	"errors"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// origins holds the places where the values of rendered objects were written. One object can come from many files, so
// its nodes cannot have plain lines. The line of each is a negative number, which stands for an entry here.
type origins []Position

// add returns the line that stands for a place.
func (o *origins) add(at Position) int {
	if len(*o) == 0 || (*o)[len(*o)-1] != at {
		*o = append(*o, at)
	}
	return -len(*o)
}

func (o origins) resolve(at Position) Position {
	if at.Line < 0 {
		return o[-at.Line-1]
	}
	return at
}

// Resolve returns the place that a person would edit, for any position in a workload of the input.
func (in *Input) Resolve(at Position) Position { return in.origins.resolve(at) }

func (o origins) resolveErrors(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, one := range joined.Unwrap() {
			o.resolveErrors(one)
		}
	} else if placed, ok := errors.AsType[*yamltree.Error](err); ok {
		at := o.resolve(Position{placed.File, placed.Line})
		placed.File, placed.Line = at.File, at.Line
	}
}
