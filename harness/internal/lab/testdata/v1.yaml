version: 1
name: frozen
title: Every key of version 1
about: It is never run, and never edited.
links: [golang/go#76390]
defaults:
  workload: cpuspin
  timeout: 90s
  repeat: 4
  needs: {min_cpus: 4, cgroup: v2, engine: podman, driver: systemd, runtime: runc@1.4.1, rootless: false, swap: true, native: true, alone: true}
  expect: [oom_score_adj == 0]
matrix:
  go: [1.20, "1.25.8"]
cases:
  - name: every-limit
    go-mod: "1.20"
    args: [-threads=2]
    env: {GOGC: 50}
    matrix: {limits.cgroupns: [host, private]}
    limits:
      memory: 64m
      memory-swap: -1
      memory-reservation: 32m
      cpu-period: 50000
      cpu-quota: 25000
      cpu-shares: 512
      cpuset-cpus: 0-1
      pids-limit: 100
      oom-kill-disable: true
      tmpfs: ["/a:size=1m", /b]
      stop-timeout: 3
      cgroup-conf: {memory.high: 32M}
    expect:
      - check: gomaxprocs == 2
        when: go_at_least("1.25") && params.go != "1.20"
        at_least: 3
        known_bug: {issue: golang/go#76390, when: cgroupns == "host", instead: gomaxprocs == num_cpu}
      - file("memory.stat", "anon") < 64*MiB && swap_max == unlimited
  - name: unjudged
    image: alpine:3.22
    init: false
    capture: {n: 'n=(\d+)'}
    expect: none
  - name: story
    parents: {outer: {cpus: 2}, inner: {cpus: 0.5, cgroup-parent: outer}}
    limits: {cgroup-parent: inner}
    containers: {app: {}}
    steps:
      - start: app
      - {wait: app.iterations > 0, timeout: 5s}
      - {hold: running, for: 1s, name: calm, always: inner.nr_periods >= 0, expect: [elapsed_ms >= 1000]}
      - update: {inner: {cpus: 1}}
      - {exec: {app: [/cpuspin, -for=0s]}, expect: [ok, output != ""]}
      - stop: app
    expect:
      - {check: calm.app.cpu_ms > base.reported.n, against: unjudged}
table:
  - host.cgroup
  - {heading: Throttled, value: nr_throttled, of: nr_periods}
  - {heading: Busy, value: cpu_ms / duration_ms, unit: percent}
