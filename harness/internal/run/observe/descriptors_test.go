package observe

import (
	"strconv"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

func TestDescriptorsAreKnownOnlyIfTheyWereCountedThroughout(t *testing.T) {
	var counts descriptorCounts
	for second := range 64 { // two more in each second
		frame := agent.Frame{At: time.Duration(second) * time.Second, Data: []byte(strconv.Itoa(10 + 2*second))}
		if err := counts.add(frame); err != nil {
			t.Fatal(err)
		}
	}
	values := metric.Values{}
	if counts.fill(values, 32*time.Second, 80*time.Second); len(values) > 0 {
		t.Errorf("17 s after the last count, got %v", values)
	}
	late := counts[55:]
	if late.fill(values, 32*time.Second, 64*time.Second); len(values) > 0 {
		t.Errorf("with no count for 23 s, got %v", values)
	}
	counts.fill(values, 32*time.Second, 64*time.Second)
	rate := values["descriptor_growth"].Float()
	if values["open_descriptors"].Float() != 136 || rate < 115 || rate > 120 {
		t.Errorf("got %v", values)
	}
}
