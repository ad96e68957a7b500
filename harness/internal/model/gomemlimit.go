package model

import (
	"math"
	"regexp"
	"strconv"
)

var goMemLimit = regexp.MustCompile(`^(\d+)(|B|KiB|MiB|GiB|TiB)$`)

// ParseGoMemLimit reads GOMEMLIMIT as the runtime does, which dies on any other
// text; see parseByteCount in runtime/string.go. No limit is math.MaxInt64.
func ParseGoMemLimit(text string) (bytes int64, ok bool) {
	if text == "" || text == "off" {
		return math.MaxInt64, true
	}
	m := goMemLimit.FindStringSubmatch(text)
	if m == nil {
		return 0, false
	}
	n, err := strconv.ParseInt(m[1], 10, 64)
	shift := map[string]int{"KiB": 10, "MiB": 20, "GiB": 30, "TiB": 40}[m[2]]
	return n << shift, err == nil && n <= math.MaxInt64>>shift
}
