package metric

import "testing"

func TestParseQuantity(t *testing.T) {
	for _, c := range []struct {
		axis, text string
		want       float64
		unit       Unit
		isNumber   bool
	}{
		{"limits.memory", "64m", 67108864, Bytes, true},
		{"env.LIMIT", "48MiB", 50331648, Bytes, true},
		{"env.HEAP", "1g", 1024, "m", true},
		{"timeout", "2m", 120000, Milliseconds, true},
		{"limits.cpus", "0.5", 0.5, "", true},
		{"go", "1.25", 0, "", false},
		{"limits.cgroupns", "host", 0, "", false},
		{"limits.pids-limit", "unlimited", 0, "", false},
	} {
		if n, unit, ok := ParseQuantity(c.axis, c.text, c.unit == Bytes); n != c.want || unit != c.unit ||
			ok != c.isNumber {
			t.Errorf("%s=%s is %v %q, %v", c.axis, c.text, n, unit, ok)
		}
	}
}
