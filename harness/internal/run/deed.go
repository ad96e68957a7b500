package run

import "github.com/cgrouplab/cgrouplab/harness/internal/metric"

// A Deed is what a step says of itself.
type Deed struct {
	Values  metric.Values
	Samples map[string][]metric.Value // of a load
	// shown is as much of its output as a record keeps.
	shown string
	// notFound says that an exec ended with the code for a command that does not exist.
	notFound bool
}

// Did returns the Deed of a step that was accepted or not, and what it printed.
func Did(ok bool, output string) Deed {
	var p Printout
	p.write([]byte(output))
	return p.Deed(ok)
}

// A Printout takes in a step's output, of any length.
type Printout struct {
	whole []byte
	shown excerpt
}

func (p *Printout) write(data []byte) {
	if p.shown.write(data); p.shown.total <= maxChecked {
		p.whole = append(p.whole, data...)
	}
}

func (p *Printout) Write(data []byte) (int, error) { return sink(p.write).Write(data) }

// Deed returns the Deed of the step. An output that was too long to keep is
// unmeasured, or a check that it lacks some text would pass on a part of it.
func (p *Printout) Deed(ok bool) Deed {
	d := Deed{Values: metric.Values{"ok": metric.Bool(ok)}, shown: p.shown.String()}
	if p.shown.total <= maxChecked {
		d.Values["output"] = metric.Str(string(p.whole))
	}
	return d
}
