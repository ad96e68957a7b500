package metric

import (
	"strconv"
	"strings"
)

// A Source says where a metric is in a cgroup's files. The zero Source means that a cgroup version lacks it.
type Source struct {
	File string
	// Key is the first word of the line, in a file that has several.
	Key string
	// Field is the index of the value among the words of the line, not counting Key. Prefix precedes it in its word.
	Field  int
	Prefix string
	// Disks is set for a file that has lines for each disk. It says how their figures are combined. Key is then the
	// word before a figure, and Prefix the start of its word, if there are several figures for one disk.
	Disks Combine
	// Divisor converts the file's unit to the metric's. It is 0 if they are the same.
	Divisor float64
}

// A Combine is a way to make one figure from those of several disks.
type Combine uint8

// The ways to combine figures.
const (
	_ Combine = iota
	// Sum adds them.
	Sum
	// SumIfAny adds them, but takes a file that lists no disk as not measured. On cgroup v1, newer kernels count
	// nothing on a disk until some cgroup has had a limit on it.
	SumIfAny
	// Lowest takes the lowest, or unlimited if there is none.
	Lowest
)

// These are the divisors that turn a file's times into milliseconds.
const (
	microseconds = 1e3
	nanoseconds  = 1e6
)

func file(name string) Source { return Source{File: name} }

func key(name, key string) Source { return Source{File: name, Key: key} }

// pressure is the total in a line such as "some avg10=0.00 avg60=0.00 avg300=0.00 total=5000".
func pressure(name, line string) Source {
	return Source{File: name, Key: line, Field: 3, Prefix: "total=", Divisor: microseconds}
}

// blkioTotal is the total of the lines such as "8:0 Read 4096".
func blkioTotal(name, key string) Source { return Source{File: name, Key: key, Disks: SumIfAny} }

// blkioLimit is the lowest of the lines such as "8:0 1048576".
func blkioLimit(name string) Source { return Source{File: name, Disks: Lowest} }

// ioTotal and ioLimit read a word such as wbytes=4096 in the line of each disk.
func ioTotal(prefix string) Source { return Source{File: "io.stat", Prefix: prefix, Disks: Sum} }
func ioLimit(prefix string) Source { return Source{File: "io.max", Prefix: prefix, Disks: Lowest} }

func (s Source) in(divisor float64) Source {
	s.Divisor = divisor
	return s
}

// FileMetric returns the name under which checks read a raw cgroup file, or one key of it: file("cpu.max").
func FileMetric(args []string) string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		quoted[i] = strconv.Quote(arg)
	}
	return "file(" + strings.Join(quoted, ", ") + ")"
}

// IsFileMetric reports whether a name is one that FileMetric returns.
func IsFileMetric(name string) bool { return strings.HasPrefix(name, "file(") }
