package render

import (
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

func TestHuman(t *testing.T) {
	for want, got := range map[string]string{
		"64 MiB":       Human(metric.Num(67108864), metric.Bytes, true),
		"1536 MiB":     Human(metric.Num(1536<<20), metric.Bytes, true),
		"99,999,744 B": Human(metric.Num(99999744), metric.Bytes, true),
		"95.4 MiB":     Human(metric.Num(99999744), metric.Bytes, false),
		"100 ms":       Human(metric.Num(100000), metric.Microseconds, true),
		"28,999 µs":    Human(metric.Num(28999), metric.Microseconds, true),
		"1.93 s":       Human(metric.Num(1926), metric.Milliseconds, false),
		"2.81 billion": Human(metric.Num(2809e6), "", false),
		"28.1%":        Human(metric.Num(39.0/139), metric.Percent, false),
		"-997":         Human(metric.Num(-997), "", true),
		"unlimited":    Human(metric.Unlimited, metric.Bytes, true),
		"0":            Human(metric.Num(0), metric.Bytes, true),
		"-":            Human(metric.Value{}, metric.Bytes, true),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
