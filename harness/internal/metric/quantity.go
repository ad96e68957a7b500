package metric

import (
	"strings"
	"time"

	"github.com/docker/go-units"
)

// ParseQuantity reads a value of a matrix axis that is a number, a size such as 64m or 48MiB, or a duration such as 2s.
// The name of the axis says whether m means mebibytes or minutes.
func ParseQuantity(axis, text string) (n float64, unit Unit, ok bool) {
	isSize := strings.Contains(strings.ToLower(axis), "mem") || strings.HasSuffix(text, "B")
	if bytes, err := units.RAMInBytes(text); isSize && err == nil {
		return float64(bytes), Bytes, true
	}
	// A version such as 1.25 only looks like a number.
	if axis == "go" || axis == "go-mod" {
		return 0, "", false
	}
	if v, isNumber := ParseNumber(text); isNumber && v != Unlimited {
		return v.Float(), "", true
	}
	if d, err := time.ParseDuration(text); err == nil {
		return Millis(d).Float(), Milliseconds, true
	}
	return 0, "", false
}
