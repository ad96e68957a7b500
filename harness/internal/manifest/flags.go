package manifest

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/docker/go-units"
)

// Flags holds the values of flags of docker run, by name.
type Flags map[string][]string

// add ignores an empty value.
func (f Flags) add(name string, values ...string) {
	for _, value := range values {
		if value != "" {
			f[name] = append(f[name], value)
		}
	}
}

// last returns the value that counts of a flag that takes only one, or "".
func (f Flags) last(name string) string {
	if len(f[name]) == 0 {
		return ""
	}
	return f[name][len(f[name])-1]
}

// EngineLimits are the flags of docker run, or a Compose service's keys for them. What is not set is zero.
type EngineLimits struct {
	// Flags holds every limit that is set. The fields below are some of them as numbers.
	Flags Flags

	Podman                    bool
	Memory, Swap, Reservation int64
	CPUs                      float64
	Quota, Period, Shares     int64
	OOMScoreAdj               *int64
	Cpuset, Cgroupns          string
	// Misplaced holds the flags for limits that follow the image, where they are arguments of the program.
	Misplaced []Word
	// At returns where a flag is written.
	At func(flag string) Position
}

// parse fills in the fields from the flags.
func (l *EngineLimits) parse() (err error) {
	l.Cpuset, l.Cgroupns = l.Flags.last("cpuset-cpus"), l.Flags.last("cgroupns")
	const size, whole = "a size such as 512m or 2g", "a whole number"
	read := func(flag, want string, parse func(string) error) {
		if text := l.Flags.last(flag); text != "" && err == nil && parse(text) != nil {
			if strings.Contains(text, "$") {
				want += ", with the variable filled in"
			}
			err = l.At(flag).Errorf("%s is %.80q; write %s", flag, text, want)
		}
	}
	within := func(n *int64, least, most int64, parse func(string) (int64, error)) func(string) error {
		return func(text string) (err error) {
			if *n, err = parse(text); text == "-1" {
				*n, err = -1, nil
			}
			if err == nil && (*n < least || *n > most) {
				return strconv.ErrRange
			}
			return err
		}
	}
	integer := func(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) }
	read("memory", size, within(&l.Memory, 0, 1<<50, units.RAMInBytes))
	read("memory-swap", size, within(&l.Swap, -1, 1<<50, units.RAMInBytes))
	read("memory-reservation", size, within(&l.Reservation, 0, 1<<50, units.RAMInBytes))
	read("cpu-quota", whole+" of microseconds", within(&l.Quota, -1, 1<<44, integer))
	read("cpu-period", whole+" of microseconds, up to 1000000", within(&l.Period, 0, 1e6, integer))
	read("cpu-shares", whole+" up to 262144", within(&l.Shares, 0, 262144, integer))
	read("oom-score-adj", whole+" from -1000 to 1000", func(text string) error {
		l.OOMScoreAdj = new(int64)
		return within(l.OOMScoreAdj, -1000, 1000, integer)(text)
	})
	read("cpus", "a number of CPUs such as 0.5", func(text string) (err error) {
		if l.CPUs, err = strconv.ParseFloat(text, 64); err == nil &&
			(math.IsNaN(l.CPUs) || l.CPUs < 0 || l.CPUs > 1e5) {
			return strconv.ErrRange
		}
		return err
	})
	read("cpuset-cpus", "a list of CPUs such as 0-1,3", func(text string) error {
		if !cpuList.MatchString(text) {
			return strconv.ErrSyntax
		}
		return nil
	})
	return err
}

var cpuList = regexp.MustCompile(`^\d{1,4}(-\d{1,4})?(,\d{1,4}(-\d{1,4})?){0,199}$`)
