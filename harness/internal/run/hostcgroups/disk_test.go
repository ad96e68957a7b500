package hostcgroups

import (
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupread"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
)

func TestWhyUnenforced(t *testing.T) {
	bare, named := limits.Limits{DeviceReadBps: []string{"1mb"}}, limits.Limits{DeviceReadBps: []string{"/dev/sdb:1mb"}}
	weight := limits.Limits{BlkioWeight: 100}
	for _, test := range []struct {
		limits limits.Limits
		disk   cgroupread.Disk
		want   string
	}{
		{bare, cgroupread.Disk{Path: "/dev/sda", Throttles: true}, ""},
		{bare, cgroupread.Disk{Path: "/dev/sda"}, "io controller"},
		{bare, cgroupread.Disk{FileSystem: "zfs", Throttles: true}, "on zfs"},
		{named, cgroupread.Disk{FileSystem: "zfs", Throttles: true}, ""},
		{weight, cgroupread.Disk{Path: "/dev/sda", Scheduler: "kyber", Throttles: true}, "scheduler is kyber"},
		{weight, cgroupread.Disk{Path: "/dev/sda", Weights: true}, ""},
	} {
		got := WhyUnenforced(test.limits, test.disk)
		if !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("%v on %+v: got %q", test.limits.Flags(), test.disk, got)
		}
	}
}
