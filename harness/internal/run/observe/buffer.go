package observe

import (
	"fmt"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

const (
	// MaxOutput is how much of an output checks can read. A longer one is unmeasured rather than truncated, since
	// a check that some text is absent could wrongly pass on a truncated output.
	MaxOutput = 1 << 20
	// maxRecorded is how much a record keeps of the start of a text, and how much of its end.
	maxRecorded = 8 << 10
)

// A headTailBuffer keeps the start and the end of a text of any length.
type headTailBuffer struct {
	head, tail []byte
	total      int
}

func (b *headTailBuffer) write(data []byte) {
	b.total += len(data)
	n := min(len(data), maxRecorded-len(b.head))
	b.head = append(b.head, data[:n]...)
	b.tail = append(b.tail, data[n:]...)
	if len(b.tail) > 4*maxRecorded {
		b.tail = b.tail[:copy(b.tail, b.tail[len(b.tail)-maxRecorded:])]
	}
}

func (b *headTailBuffer) String() string {
	tail := b.tail[max(0, len(b.tail)-maxRecorded):]
	if omitted := b.total - len(b.head) - len(tail); omitted > 0 {
		return fmt.Sprintf("%s\n[%d bytes left out]\n%s", b.head, omitted, tail)
	}
	return string(b.head) + string(tail)
}

// Shorten returns as much of a text as a record keeps, and any other value as it is.
func Shorten(v metric.Value) metric.Value {
	if v.Kind() != metric.Text {
		return v
	}
	var b headTailBuffer
	b.write([]byte(v.String()))
	return metric.Str(b.String())
}

// An OutputBuffer collects an output of any length in bounded memory. The zero OutputBuffer is empty.
type OutputBuffer struct {
	whole   strings.Builder // gives its text without a copy, which every sample asks for
	excerpt headTailBuffer
}

// Write never fails.
func (b *OutputBuffer) Write(data []byte) (int, error) {
	b.write(data)
	return len(data), nil
}

func (b *OutputBuffer) write(data []byte) {
	b.excerpt.write(data)
	if b.excerpt.total <= MaxOutput {
		b.whole.Write(data)
	}
}

// Excerpt returns the start and the end of the output.
func (b *OutputBuffer) Excerpt() string { return b.excerpt.String() }

// text returns the whole output, unless it is longer than MaxOutput.
func (b *OutputBuffer) text() (string, bool) { return b.whole.String(), b.excerpt.total <= MaxOutput }
