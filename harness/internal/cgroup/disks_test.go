package cgroup

import (
	"testing"

	"github.com/cgrouplab/cgrouplab/internal/owncgroup"
)

func TestStackedDisksCountOnce(t *testing.T) {
	const volume, mirror = "253:0 8:0\n", "9:0 8:0\n9:0 8:16\n"
	for name, test := range map[string]struct {
		stacked, stat string
		want          float64
	}{
		"both are counted":   {volume, "253:0 wbytes=10\n8:0 wbytes=10\n8:32 wbytes=5\n", 15},
		"only the volume is": {volume, "253:0 wbytes=10\n8:0 wbytes=0\n8:32 wbytes=5\n", 15},
		"two volumes and a partition": {
			volume + "253:1 8:0\n", "253:0 wbytes=10\n253:1 wbytes=10\n8:0 wbytes=10\n", 30,
		},
		"a mirror writes twice":  {mirror, "9:0 wbytes=10\n8:0 wbytes=10\n8:16 wbytes=10\n", 20},
		"a volume on the mirror": {"253:0 9:0\n" + mirror, "253:0 wbytes=10\n9:0 wbytes=10\n8:0 wbytes=10\n", 10},
	} {
		values, err := Parse(V2, Files{"io.stat": test.stat, owncgroup.StackedDisksFile: test.stacked})
		if got := values["io_write_bytes"].Float(); got != test.want || err != nil {
			t.Errorf("%s: got %v and %v, want %v", name, got, err, test.want)
		}
	}
}
