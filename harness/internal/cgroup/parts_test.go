package cgroup

import (
	"math/rand/v2"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

func memory(usage, anon, cache, shmem, kernel int) metric.Values {
	return metric.Values{
		"memory_usage": metric.Num(usage), "memory_anon": metric.Num(anon), "page_cache": metric.Num(cache),
		"shmem": metric.Num(shmem), "memory_kernel": metric.Num(kernel),
	}
}

func TestSharedMemoryIsNotCountedTwice(t *testing.T) {
	want := MemoryParts{Anonymous: 10, Shared: 20, Cache: 30, Kernel: 35, Other: 5}
	if got, known := PartsOf(memory(100, 10, 50, 20, 35)); got != want || !known {
		t.Errorf("got %+v", got)
	}
	if _, known := PartsOf(metric.Values{"memory_usage": metric.Num(100)}); known {
		t.Error("a usage alone was split")
	}
}

func TestThePartsAddUpEvenIfTheStatisticsLag(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		n := func() int { return random.IntN(1000) }
		values := memory(3*n(), n(), n(), n(), n())
		p, _ := PartsOf(values)
		if p.Anonymous+p.Shared+p.Cache+p.Kernel+p.Other != values["memory_usage"].Float() ||
			min(p.Anonymous, p.Shared, p.Cache, p.Kernel, p.Other) < 0 {
			t.Fatalf("%v gave %+v", values, p)
		}
	}
}
