//go:build go1.22

package workload

import (
	"errors"
	"flag"
	"fmt"
	"strconv"
	"strings"
)

// A Size is a number of bytes.
type Size int64

// The binary units.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
)

var units = map[string]Size{
	"": 1, "b": 1,
	"k": KiB, "ki": KiB, "kib": KiB,
	"m": MiB, "mi": MiB, "mib": MiB,
	"g": GiB, "gi": GiB, "gib": GiB,
}

// SizeFlag defines a flag that takes a size such as 10MiB.
func SizeFlag(name string, value Size, usage string) *Size {
	flag.Var(&value, name, usage)
	return &value
}

// Set parses a whole number and a binary unit: 64m, 64Mi and 64MiB are the same.
func (s *Size) Set(text string) error {
	text = strings.ToLower(text)
	digits := strings.TrimRight(text, "kmgib ")
	unit, known := units[strings.TrimSpace(text[len(digits):])]
	n, err := strconv.ParseUint(digits, 10, 32)
	if err != nil || !known {
		return errors.New("want a whole number of KiB, MiB or GiB, such as 10MiB")
	}
	*s = Size(n) * unit
	return nil
}

func (s Size) String() string {
	switch {
	case s%MiB == 0:
		return fmt.Sprintf("%d MiB", s/MiB)
	case s < MiB:
		return fmt.Sprintf("%d KiB", s/KiB)
	}
	return fmt.Sprintf("%.1f MiB", float64(s)/float64(MiB))
}
