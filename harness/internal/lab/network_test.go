package lab

import (
	"slices"
	"testing"
)

func TestBadNetworksAndHealthChecksNameTheirLine(t *testing.T) {
	testBadLabs(t, []badLab{
		{inCase("aliases: [db]\nexpect: none"), "6: add network: true"},
		{inCase("network: true\naliases: ['a b']\nexpect: none"), "7: is not a host name"},
		{inCase("network: true\ncontainers: {a: {}, b: {aliases: a}}\nexpect: none"), "7: names both a and b"},
		{inCase("healthcheck: ping\nexpect: none"), "6: write a command as a list"},
		{inCase("healthcheck: []\nexpect: none"), "6: has no command"},
		{inCase("steps:\n  - healthy: app"), "7: has no health check"},
		{inCase("steps:\n  - healthy: ap"), `7: did you mean "app"`},
		{inCase("init: false\nhealthcheck: [x]\nsteps:\n  - healthy: app"), "9: init: false"},
		{inCase("user: a b\nexpect: none"), "6: is not a user"},
		{inCase("workdir: app\nexpect: none"), "6: is not absolute"},
		{inCase("entrypoint: ''\nexpect: none"), "6: the entrypoint is empty"},
	})
}

func TestBadCommandLoadsNameTheirLine(t *testing.T) {
	const load = "steps:\n  - load: "
	testBadLabs(t, []badLab{
		{inCase(load + "{command: []}"), "7: the command is empty"},
		{inCase(load + "{command: [x], rate: 5}"), "7: takes no rate"},
		{inCase(load + "{image: redis}"), "7: only a load with a command takes image"},
		{inCase(load + "{command: [x], image: A B}"), "7: is not the name of an image"},
		{inCase(load + "{command: [x], port: 0}"), "7: the port is 0"},
		{inCase(load + "{command: [x], target: ap}"), `7: did you mean "app"`},
		{inCase(load + "{command: [x], env: {'A B': c}}"), "7: is not the name of a variable"},
		{inCase(load + "{command: [x], capture: {cpu_ms: (1)}}"), "7: means something else"},
		{inCase(load + "{command: [x], capture: {ok: (1)}}"), "7: means something else"},
		{inCase(load + "{command: [x]}\n    expect: [p99_ms < 5]"), "8: only of a step that measures it"},
		{inCase("containers: {a: {}, b: {}}\n" + load + "{command: [x]}"), "8: say which one"},
	})
}

func TestCommandLoadStep(t *testing.T) {
	step := CommandLoadStep(CommandLoad{Command: []string{"bench", "-n", "1"}, Capture: map[string]string{
		"tps": `tps=(\d+)`, "p99_ms": `p99=(\d+)`,
	}})
	step.SetName("bench")
	var b Builder
	b.SetName("a")
	b.SetProgram("redis:7")
	b.SetSteps(step)
	b.AddChecks("bench.tps > 1", "bench.p99_ms < 5")
	lab, err := Build("test", Options{}, b)
	if err != nil {
		t.Fatal(err)
	}
	c := lab.Cases[0]
	command := c.Steps[0].Command
	if c.Steps[0].Target != DefaultContainer || command.Container.Image != "redis:7" || !c.Needs.Alone ||
		!slices.Equal(command.Captures, []string{"p99_ms", "tps"}) || command.Container.Limits.Memory.Bytes == 0 {
		t.Errorf("the step is %+v, with %+v", c.Steps[0], command.Container)
	}
}
