version: 1
name: gc-thrash
title: Under GOMEMLIMIT, a memory leak makes a Go program slow while it keeps running
about: >-
  GOMEMLIMIT tells the garbage collector to keep the heap under a size. As a leak brings the live
  data up to that size, each collection frees less and the next one starts sooner. Go caps the
  collector at about half of the CPU time, so the program keeps running and passes its health checks
  while it gets little work done. No OOM kill warns you. The same leak without GOMEMLIMIT costs
  memory, but not speed.
links: [golang/go#58106]
defaults:
  workload: gcpress
  env: {GOMEMLIMIT: 48MiB, GOMAXPROCS: "2"}
  # This limit only protects the host. The heap should stay far below it.
  limits: {memory: 2g, memory-swap: 2g}
  timeout: 2m
  expect:
    - running && oom_kills == 0
cases:
  - name: no-leak
    label: GOMEMLIMIT, no leak
    args: [-live=20MiB, -for=5m]
    steps:
      - wait: iterations > 0
      - {hold: running, for: 1s, name: early}
      - {hold: running, for: 2s, name: late}
    expect:
      # Go's cap is a half. The rate of work would say less, because it varies on a shared machine.
      - late.gc_cpu_ms / late.cpu_ms < 0.4
  - name: leak, no GOMEMLIMIT
    label: A leak, no GOMEMLIMIT
    env: {GOMEMLIMIT: null}
    args: &leak [-live=20MiB, -for=5m, -leak=8MiB, -leak-blocks, -leak-max=26MiB, -max=2GiB]
    steps: &leaking
      - wait: iterations > 0
      - {hold: running, for: 1s, name: early}
      - wait: reported.leaked >= 26*MiB
      - {hold: running, for: 2s, name: late}
  - name: leak
    label: A leak under GOMEMLIMIT
    args: *leak
    steps: *leaking
    expect:
      - {check: late.iterations < 0.7 * base.late.iterations, against: "leak, no GOMEMLIMIT"}
      # This is the collector's cost for each unit of work. Its share of all CPU time depends on the machine.
      - check: &costlier late.gc_cpu_ms / late.iterations > 5 * base.late.gc_cpu_ms / base.late.iterations
        against: leak, no GOMEMLIMIT
      - {check: late.iterations < 0.5 * base.late.iterations, against: no-leak}
      - {check: *costlier, against: no-leak}
table:
  - go_version
  - {label: Leaked, value: reported.leaked, unit: bytes}
  - {value: outcome, pin: true}
  - label: Speed at the end, against the start
    value: late.iterations / late.elapsed_ms / (early.iterations / early.elapsed_ms)
    unit: percent
  - {label: GC cycles a second at the end, value: late.gc_cycles / late.elapsed_ms * 1000}
chart: {type: bars, values: ["Speed at the end, against the start"], labels: [outcome], highlight: [leak]}
