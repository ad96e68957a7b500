package metric

import (
	"strings"
	"time"

	"github.com/docker/go-units"
)

// ParseQuantity reads a value of a matrix axis that is a number, a size such as 64m or 48MiB, or a duration such as 2s.
// isSize says that the axis holds sizes, so that m means mebibytes and not minutes.
func ParseQuantity(axis, text string, isSize bool) (n float64, unit Unit, ok bool) {
	isSize = isSize || strings.HasSuffix(text, "B")
	if bytes, err := units.RAMInBytes(text); isSize && err == nil {
		return float64(bytes), Bytes, true
	}
	// In a variable, 64m may be a size or a time, so it stays in the unit that it is written in.
	if bytes, err := units.RAMInBytes(text); err == nil && strings.HasPrefix(axis, "env.") &&
		strings.ContainsAny(text, "kmgKMG") {
		return float64(bytes) / (1 << 20), "m", true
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
