package limits

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A DeviceRate limits the bytes or the operations per second on one disk.
type DeviceRate struct {
	// Path is the device, or "" for the disk behind the container's files.
	Path string
	Rate uint64
}

var devicePattern = regexp.MustCompile(`^/dev(/\w[\w.+@-]*)+$`)

func parseDeviceRate(name, text string) (DeviceRate, error) {
	path, rate, hasPath := strings.Cut(text, ":")
	if !hasPath {
		path, rate = "", text
	} else if !devicePattern.MatchString(path) {
		return DeviceRate{}, fmt.Errorf("%q is not a device such as /dev/sda; leave it out for the container's disk",
			path)
	}
	n, err := strconv.ParseUint(rate, 10, 32)
	example := "100"
	if strings.HasSuffix(name, "-bps") {
		var size Size
		err = size.UnmarshalText([]byte(rate))
		n, example = uint64(max(size.Bytes, 0)), "10mb"
	}
	if err != nil || n == 0 {
		return DeviceRate{}, fmt.Errorf("%s is %q; write a rate above 0, such as %s or /dev/sda:%[3]s",
			name, text, example)
	}
	return DeviceRate{path, n}, nil
}

func validDeviceRate(name, value string) error {
	_, err := parseDeviceRate(name, value)
	return err
}

func validBlkioWeight(name, value string) error {
	if n, _ := strconv.Atoi(value); n < 10 || n > 1000 {
		return fmt.Errorf("%s is %s; give a number from 10 to 1000", name, value)
	}
	return nil
}

// DeviceRates returns the values of a limit such as device-write-bps.
func (l Limits) DeviceRates(name string) []DeviceRate {
	limit, _ := Find(name)
	var rates []DeviceRate
	for _, text := range limit.values(l) {
		if rate, err := parseDeviceRate(name, text); err == nil { // Validate reports the others
			rates = append(rates, rate)
		}
	}
	return rates
}

func (l *Limits) rateLists() []*yamltree.List {
	return []*yamltree.List{&l.DeviceReadBps, &l.DeviceWriteBps, &l.DeviceReadIOps, &l.DeviceWriteIOps}
}

// HasDeviceRates reports whether any of the limits on a disk's rate is set.
func (l Limits) HasDeviceRates() bool {
	return slices.ContainsFunc(l.rateLists(), func(list *yamltree.List) bool { return len(*list) > 0 })
}

var (
	perDeviceFile = regexp.MustCompile(`^(io\.max|io\.latency|blkio\.throttle\.\w+_device)$`)
	deviceNumber  = regexp.MustCompile(`^\d+:\d+ `)
)

func lacksPath(rate string) bool { return !strings.Contains(rate, ":") }

func lacksDeviceNumber(file, value string) bool {
	return perDeviceFile.MatchString(file) && !deviceNumber.MatchString(value)
}

// NamesNoDisk reports whether a limit leaves its device out, so that OnDisk has to fill it in.
func (l Limits) NamesNoDisk() bool {
	for file, value := range l.CgroupConf {
		if lacksDeviceNumber(file, value) {
			return true
		}
	}
	return slices.ContainsFunc(l.rateLists(), func(list *yamltree.List) bool {
		return slices.ContainsFunc(*list, lacksPath)
	})
}

// OnDisk returns the limits with a disk wherever they leave the device out. The number is MAJOR:MINOR.
func (l Limits) OnDisk(path, number string) Limits {
	for _, list := range l.rateLists() {
		*list = slices.Clone(*list)
		for i, rate := range *list {
			if lacksPath(rate) {
				(*list)[i] = path + ":" + rate
			}
		}
	}
	l.CgroupConf = maps.Clone(l.CgroupConf)
	for file, value := range l.CgroupConf {
		if lacksDeviceNumber(file, value) {
			l.CgroupConf[file] = number + " " + value
		}
	}
	return l
}
