package lab

import (
	"maps"
	"strings"
	"testing"
)

func TestKeysOfACaseHaveNoMeaningInsideItsMaps(t *testing.T) {
	c := mustParse(t, `version: 1
name: x
defaults: {workload: catcg, env: {image: a, workload: b}, expect: [not running]}
matrix: {env.expect: [d]}
cases: [{name: a, env: {package: c}, containers: {env: {env: {image: e}}}}]`, Options{}).Cases[0]
	want := map[string]string{"image": "e", "workload": "b", "package": "c", "expect": "d"}
	if got := c.Containers[0]; !maps.Equal(got.Env, want) || got.Workload != "catcg" {
		t.Errorf("got %s with %v", got.Workload, got.Env)
	}
}

func TestANewProgramReplacesTheDefault(t *testing.T) {
	c := mustParse(t, `version: 1
name: x
defaults: {workload: catcg, containers: {a: {workload: memhog}, b: {}}, expect: none}
cases: [{name: a, image: null, containers: {a: {image: alpine}}}]`, Options{}).Cases[0]
	if a, b := c.Containers[0], c.Containers[1]; a.Workload != "" || a.Image != "alpine" || b.Workload != "catcg" {
		t.Errorf("got %+v and %+v", a, b)
	}
}

func TestAWhenThatNoAxisValueMeetsIsAMistake(t *testing.T) {
	const check = "matrix: {env.MODE: [fast, slow]}\nexpect: [not running, {check: running, when: 'params.env.MODE " +
		"== \"%\"'}]"
	if got := mustParse(t, inCase(strings.Replace(check, "%", "slow", 1)), Options{}).Mistakes(); got != nil {
		t.Errorf("got %v", got)
	}
	got := mustParse(t, inCase(strings.Replace(check, "%", "Slow", 1)), Options{}).Mistakes()
	if len(got) != 1 || got[0].Line != 7 || !strings.Contains(got[0].Text, "the matrix has fast, slow") {
		t.Errorf("got %v", got)
	}
}
