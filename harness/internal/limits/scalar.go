package limits

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strings"
	"time"

	"github.com/docker/go-units"
)

// A Size is an amount of memory in Docker's spelling. -1 means no limit.
type Size struct {
	Text  string // "" if it is not set
	Bytes int64
}

var (
	sizePattern       = regexp.MustCompile(`^\d+(\.\d+)? ?[a-zA-Z]{0,3}$`)
	kubernetesPattern = regexp.MustCompile(`^([\d.]+ ?[kKmMgGtT])i$`)
	cpusPattern       = regexp.MustCompile(`^(\d{1,5}(\.\d{0,9})?|\.\d{1,9})$`)
)

// UnmarshalText reads a size as docker run does.
func (s *Size) UnmarshalText(data []byte) error {
	text := strings.TrimSpace(string(data))
	if text == "-1" {
		*s = Size{text, -1}
		return nil
	}
	if m := kubernetesPattern.FindStringSubmatch(text); m != nil {
		return fmt.Errorf("%q is a Kubernetes quantity; Docker spells it %s", text, strings.ToLower(m[1]))
	}
	const pebibyte = 1 << 50
	bytes, err := units.RAMInBytes(text)
	if err != nil || !sizePattern.MatchString(text) || bytes < 0 || bytes > pebibyte {
		return fmt.Errorf("%q is not a size that Docker reads; write one such as 512m or 2g", text)
	}
	*s = Size{strings.ReplaceAll(text, " ", ""), bytes}
	return nil
}

// CPUs is a number of CPUs, kept as written: Docker reads it exactly and podman
// as a float, and the quotas can differ.
type CPUs string

// UnmarshalText reads a decimal number of CPUs.
func (c *CPUs) UnmarshalText(data []byte) error {
	text := string(data)
	if milli, ok := strings.CutSuffix(text, "m"); ok && cpusPattern.MatchString(milli) {
		return fmt.Errorf("%q is a Kubernetes quantity; Docker spells it %v", text, float64(CPUs(milli).Nano())/1e12)
	}
	if !cpusPattern.MatchString(text) {
		return fmt.Errorf("%q is not a number of CPUs; write one such as 0.5 or 2", text)
	}
	*c = CPUs(text)
	return nil
}

// Nano returns the number in billionths of a CPU, or 0 if it is not set.
func (c CPUs) Nano() int64 {
	n, ok := new(big.Rat).SetString(string(c))
	if !ok {
		return 0
	}
	return n.Mul(n, big.NewRat(1e9, 1)).Num().Int64()
}

// Seconds is a length of time that may be 0, and written without a unit, as
// docker stop takes it.
type Seconds struct{ time.Duration }

// UnmarshalText reads 10, 10s or 500ms.
func (s *Seconds) UnmarshalText(data []byte) (err error) {
	text := string(data)
	if strings.Trim(text, "0123456789") == "" {
		text += "s"
	}
	if s.Duration, err = time.ParseDuration(text); err != nil || s.Duration < 0 || s.Duration > 24*time.Hour {
		return fmt.Errorf("%q is not a number of seconds, or a duration such as 500ms", data)
	}
	return nil
}

// String returns the whole seconds that docker run would be given.
func (s Seconds) String() string { return fmt.Sprint(math.Ceil(s.Seconds())) }
