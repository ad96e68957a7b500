version: 1
name: cpu-shares
title: On cgroup v2 with runc before 1.3.2, asking for the default 1024 shares costs a container almost half its CPU
about: >-
  Two busy containers compete for one CPU here. On cgroup v1 the default is 1024 shares. cgroup v2
  uses weights, with a default of 100, so the runtime converts shares to a weight. Older runtimes
  turn 1024 into 39, and a container that asks for the default then gets 28% of the CPU against one
  that asks for nothing. runc from 1.3.2 and crun from 1.23 turn 1024 into 100.
links: [opencontainers/runc#4772]
defaults:
  workload: cpuspin
  args: [-threads=1, -for=5m]
  limits: {cpuset-cpus: "0"}
  timeout: 2m
  containers:
    asks: {limits: {cpu-shares: 1024}}
    other: {}
  steps:
    - wait: asks.iterations > 0 && other.iterations > 0
    - {hold: asks.running && other.running, for: 2s, name: race}
cases:
  - name: neither-asks
    label: Neither container asks for shares
    containers: {asks: {limits: {cpu-shares: null}}}
    expect:
      - &even abs(race.asks.cpu_ms / (race.asks.cpu_ms + race.other.cpu_ms) - 0.5) < 0.07
  - name: one-asks
    label: One asks for 1024 shares
    expect:
      - {check: *even, when: host.cgroup == "v1" || weight_of(1024) == 100}
      - {check: asks.cpu_weight == 39, when: &linear host.cgroup == "v2" && weight_of(1024) == 39}
      # 39 / (39 + 100)
      - {check: abs(race.asks.cpu_ms / (race.asks.cpu_ms + race.other.cpu_ms) - 0.28) < 0.07, when: *linear}
  - name: one-asks, new runtime
    label: One asks, under runc 1.3.2 or later
    needs: {cgroup: v2, runtime: runc>=1.3.2}
    expect: [asks.cpu_weight == 100, *even]
table:
  - {label: Its shares (v1), value: asks.cpu_shares}
  - {label: Its weight (v2), value: asks.cpu_weight}
  - {label: The other's weight, value: other.cpu_weight}
  - {label: Its part of a contested CPU, value: race.asks.cpu_ms / (race.asks.cpu_ms + race.other.cpu_ms), unit: percent}
chart: {type: bars, values: [Its part of a contested CPU], labels: [Its weight (v2)], highlight: [one-asks]}
