package kube

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
)

func TestWhatRunsOnTheUsersCluster(t *testing.T) {
	for keys, want := range map[string]string{
		"workload: memhog, limits: {memory: 64m, memory-swap: 64m, cpus: 0.1, cpu-shares: 25}": "25m 100m 64Mi",
		"workload: catcg, limits: {cpu-period: 100000, cpu-quota: 50000}":                      "0 500m 0",
		"workload: memhog":                                          "could press the node",
		"workload: forker, limits: {memory: 64m}":                   "could press the node",
		"workload: catcg, limits: {memory: 64m, memory-swap: -1}":   "cannot express --memory-swap=-1",
		"workload: catcg, limits: {cpus: 0.0505}":                   "cannot express --cpus",
		"workload: catcg, limits: {cpus: 0.1, cpu-shares: 1024}":    "cannot express --cpu-shares",
		"workload: catcg, limits: {cpu-period: 500, cpu-quota: 50}": "cannot express --cpu-period",
		"workload: catcg, limits: {cgroupns: private}":              "cannot express --cgroupns",
		"workload: catcg, steps: [{stop: app}]":                     "without steps",
	} {
		l, err := lab.Parse("test", []byte("{version: 1, name: a, cases: [{name: a, expect: none, "+keys+"}]}"), lab.Options{})
		if err != nil {
			t.Fatal(err)
		}
		got := unfitForPod(l.Cases[0])
		if r, _ := resourcesOf(l.Cases[0].Containers[0].Limits); got == "" {
			got = fmt.Sprint(r.Requests.Cpu(), r.Limits.Cpu(), r.Limits.Memory())
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %q, want %q", keys, got, want)
		}
	}
}
