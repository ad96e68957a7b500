version: 1
name: gomemlimit
title: Go ignores a memory limit until you set GOMEMLIMIT
about: >-
  With GOGC=100, Go lets the heap grow to twice the live data before it collects garbage. This
  program has 35 MiB of live data, so its heap grows towards 70 MiB, and a limit of 64 MiB kills it.
  GOMEMLIMIT makes the collector start sooner. The program then survives, at the cost of many more
  collections for the same garbage.
defaults:
  workload: gcpress
  env: {GOGC: "100"}
  # At this pace the collector keeps up on any host, and a chart can follow it.
  args: [-garbage=300MiB, -rate=100MiB]
cases:
  - name: no-limit
    label: No memory limit
    expect:
      - outcome == "completed"
      - heap_peak > 64*MiB
      # 300 MiB in steps of 35 MiB is 9 cycles, and a few more to get to 35 MiB.
      - gc_cycles < 20
  - name: limit
    label: A memory limit
    limits: {memory: 64m, memory-swap: 64m}
    expect:
      - outcome == "oom-killed"
      - heap_peak > 48*MiB
  - name: limit-and-gomemlimit
    label: A memory limit and GOMEMLIMIT
    limits: {memory: 64m, memory-swap: 64m}
    env: {GOMEMLIMIT: 48MiB}
    expect:
      - outcome == "completed"
      - memory_max == 64*MiB
      - heap_peak < 60*MiB
      # At most 13 MiB fit between two cycles.
      - gc_cycles > 23
table: [go_version, memory_max, gomemlimit, outcome, heap_peak, gc_cycles]
chart:
  type: time
  values: [heap, gomemlimit, memory_max]
  labels: [outcome, gc_cycles]
  highlight: [limit-and-gomemlimit]
