package render

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// Human returns a value as a person would write it. An exact number keeps every
// digit, since that may be the point; any other keeps three.
func Human(v metric.Value, unit metric.Unit, exact bool) string {
	switch {
	case v.IsZero():
		return Missing
	case v.Kind() == metric.Boolean && v.True():
		return "yes"
	case v.Kind() == metric.Boolean:
		return "no"
	case v.Kind() == metric.List:
		return cmp.Or(strings.Join(v.Items(), ", "), "none")
	case v.Kind() != metric.Number || v == metric.Unlimited:
		return v.String()
	}
	per, suffix := Scale(v.Float(), unit, exact)
	return FormatNumber(v.Float()/per, exact) + suffix
}

// Missing stands in a cell whose value was not measured.
const Missing = "-"

// Fixed returns a unit that is written as it is, and never changed for a larger one.
func Fixed(name string) metric.Unit { return metric.Unit(" " + name) }

// Scale chooses the unit in which to write n: how many of n make one, and its name.
func Scale(n float64, unit metric.Unit, exact bool) (per float64, suffix string) {
	n = math.Abs(n)
	fits := func(per float64) bool { return n >= per && (!exact || math.Mod(n, per) == 0) }
	switch {
	case unit == metric.Percent:
		return 0.01, "%"
	case unit == metric.Ratio:
		return 1, "x"
	case unit == "" && !exact && n >= 1e9:
		return 1e9, " billion"
	case unit == "" && !exact && n >= 1e6:
		return 1e6, " million"
	case n == 0 || unit == "":
		return 1, ""
	case unit == metric.Bytes && fits(1<<30):
		return 1 << 30, " GiB"
	case unit == metric.Bytes && (fits(1<<20) || n >= 1<<20 && n < 100<<20 && math.Mod(n, 1<<19) == 0):
		return 1 << 20, " MiB"
	case unit == metric.Bytes && fits(1<<10) && n < 1<<20:
		return 1 << 10, " KiB"
	case unit == metric.Bytes:
		return 1, " B"
	case unit == metric.Milliseconds && fits(1000):
		return 1000, " s"
	case unit == metric.Microseconds && fits(1000):
		return 1000, " ms"
	case unit == metric.Microseconds:
		return 1, " µs"
	}
	return 1, " " + strings.TrimSpace(string(unit))
}

// FormatNumber writes n with commas from five digits on.
func FormatNumber(n float64, exact bool) string {
	switch abs := math.Abs(n); {
	case exact && abs == math.Trunc(abs):
	case exact && abs < 1000 && abs == math.Round(abs*1000)/1000:
	case abs >= 100:
		n = math.Round(n)
	default:
		n, _ = strconv.ParseFloat(strconv.FormatFloat(n, 'g', 3, 64), 64)
	}
	text := strconv.FormatFloat(n, 'f', -1, 64)
	if digits := len(strings.TrimPrefix(text, "-")); math.Abs(n) >= 1e4 {
		for end := len(text) - 3; digits > 3; end, digits = end-3, digits-3 {
			text = text[:end] + "," + text[end:]
		}
	}
	return text
}

// Size returns a number of bytes as people read it, such as "64 MiB".
func Size[N int64 | float64](bytes N) string { return Human(metric.Num(bytes), metric.Bytes, false) }
