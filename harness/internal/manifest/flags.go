package manifest

import (
	"math"
	"regexp"
	"strconv"

	"github.com/docker/go-units"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// EngineLimits are the flags of docker run, or a Compose service's keys for them. What is not set is zero.
type EngineLimits struct {
	Podman                    bool
	Memory, Swap, Reservation int64
	CPUs                      float64
	Quota, Period, Shares     int64
	Cpuset, Cgroupns          string
	OOMScoreAdj               *int64
	// Others holds the values of OtherLimits as they are written, by flag.
	Others map[string][]string
	// Line returns the line on which a flag is written.
	Line func(flag string) int
}

// OtherLimits are the flags of the limits that reach the kernel as they are.
var OtherLimits = []string{
	"shm-size", "ulimit",
	"device-read-bps", "device-write-bps", "device-read-iops", "device-write-iops", "blkio-weight",
}

func (l *EngineLimits) readOthers(valuesOf func(flag string) []string) {
	others := map[string][]string{}
	for _, flag := range OtherLimits {
		if values := valuesOf(flag); len(values) > 0 {
			others[flag], l.Others = values, others
		}
	}
}

// parse reads the numbers among the flags, from their texts.
func (l *EngineLimits) parse(textOf func(flag string) string) (err error) {
	const size, whole = "a size such as 512m or 2g", "a whole number"
	read := func(flag, want string, parse func(string) error) {
		if text := textOf(flag); text != "" && err == nil && parse(text) != nil {
			err = yamltree.Errorf(l.Line(flag), "%s is %.80q; write %s, with any variable filled in", flag, text, want)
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
