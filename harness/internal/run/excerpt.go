package run

import (
	"fmt"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// maxRecorded is how much a record keeps of the start of a text, and of its end.
const maxRecorded = 8 << 10

// An excerpt keeps the start and the end of a text of any length.
type excerpt struct {
	head, tail []byte
	total      int
}

func (e *excerpt) write(data []byte) {
	e.total += len(data)
	n := min(len(data), maxRecorded-len(e.head))
	e.head, e.tail = append(e.head, data[:n]...), append(e.tail, data[n:]...)
	if len(e.tail) > 4*maxRecorded {
		e.tail = e.tail[:copy(e.tail, e.tail[len(e.tail)-maxRecorded:])]
	}
}

func (e *excerpt) String() string {
	tail := e.tail[max(0, len(e.tail)-maxRecorded):]
	if left := e.total - len(e.head) - len(tail); left > 0 {
		return fmt.Sprintf("%s\n[%d bytes left out]\n%s", e.head, left, tail)
	}
	return string(e.head) + string(tail)
}

// shortened returns the excerpt of a text, and any other value as it is.
func shortened(v metric.Value) metric.Value {
	if v.Kind() != metric.Text {
		return v
	}
	var e excerpt
	e.write([]byte(v.String()))
	return metric.Str(e.String())
}
