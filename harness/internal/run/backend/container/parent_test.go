package container

import (
	"encoding/json"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

func TestAParentsLimitIsWrittenWithItsPartner(t *testing.T) {
	current := metric.Values{
		"cpu_quota_us": metric.Unlimited, "cpu_period_us": metric.Num(50000),
		"memory_max": metric.Num(100), "swap_max": metric.Num(20),
	}
	for want, l := range map[string]limits.Limits{
		`{"cpu":{"quota":7000,"period":50000}}`:   {CPUQuota: 7000},
		`{"cpu":{"quota":-1,"period":20000}}`:     {CPUPeriod: 20000},
		`{"cpu":{"quota":50000,"period":100000}}`: {CPUs: "0.5"},
		`{"cpu":{"shares":512}}`:                  {CPUShares: 512},
		`{"memory":{"limit":50,"swap":120}}`:      {Memory: limits.Size{Bytes: 50}},
		`{"memory":{"limit":100,"swap":300}}`:     {MemorySwap: limits.Size{Bytes: 300}},
		`{"pids":{"limit":-1}}`:                   {PidsLimit: new(int64(0))},
	} {
		if got, _ := json.Marshal(parentResources(l, current)); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
