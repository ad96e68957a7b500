package pod

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
)

func TestWhatRunsOnTheUsersCluster(t *testing.T) {
	for keys, want := range map[string]string{
		"workload: memhog, limits: {memory: 64m, memory-swap: 64m, cpus: 0.1, cpu-shares: 25}": "25m 100m 64Mi",
		"workload: catcg, limits: {cpu-period: 100000, cpu-quota: 50000}":                      "0 500m 0",
		"workload: memhog":                                          "could cause node pressure",
		"workload: forker, limits: {memory: 64m}":                   "could cause node pressure",
		"workload: catcg, limits: {memory: 64m, memory-swap: -1}":   "cannot express --memory-swap=-1",
		"workload: catcg, limits: {cpus: 0.0505}":                   "cannot express --cpus",
		"workload: catcg, limits: {cpus: 0.1, cpu-shares: 1024}":    "cannot express --cpu-shares",
		"workload: catcg, limits: {cpu-period: 500, cpu-quota: 50}": "cannot express --cpu-period",
		"workload: catcg, limits: {cgroupns: private}":              "cannot express --cgroupns",
		"workload: catcg, steps: [{stop: app}]":                     "without steps",
	} {
		l, err := lab.Parse("test", []byte("{version: 1, name: a, cases: [{name: a, expect: none, "+keys+"}]}"),
			lab.Options{})
		if err != nil {
			t.Fatal(err)
		}
		got := skipReason(l.Cases[0])
		if r, _ := resourcesOf(l.Cases[0].Containers[0].Limits); got == "" {
			got = fmt.Sprint(r.Requests.Cpu(), r.Limits.Cpu(), r.Limits.Memory())
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %q, want %q", keys, got, want)
		}
	}
}

func TestADisruptedPodIsAnError(t *testing.T) {
	preempted := corev1.Pod{
		Status: corev1.PodStatus{
			Phase:      corev1.PodSucceeded,
			Conditions: []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}},
		},
	}
	deleted := corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: new(metav1.Now())}}
	if !errors.Is(podError(&preempted, ""), errDisrupted) || !errors.Is(podError(&deleted, ""), errDisrupted) ||
		podError(&corev1.Pod{}, "") != nil {
		t.Error("a pod's end was misjudged")
	}
}
