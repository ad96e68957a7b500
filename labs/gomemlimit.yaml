version: 1
name: gomemlimit
title: Go does not see a memory limit until GOMEMLIMIT tells it
about: >-
  At GOGC=100 Go lets the heap grow to twice what is live before it collects. With
  35 MiB live that is 70 MiB, so a limit of 64 MiB kills a program whose data takes
  little more than half of it. GOMEMLIMIT makes the collector start sooner. The program
  then lives, and pays with many more cycles for the same garbage.
defaults:
  workload: gcpress
  env: {GOGC: "100"}
  # At this pace the collector keeps up on any host, and a chart can follow it.
  args: [-garbage=300MiB, -rate=100MiB]
cases:
  - name: no-limit
    expect:
      - outcome == "completed"
      - heap_peak > 64*MiB
      # 300 MiB in steps of 35 MiB is 9 cycles, and a few more to get to 35 MiB.
      - gc_cycles < 20
  - name: limit
    limits: {memory: 64m, memory-swap: 64m}
    expect:
      - outcome == "oom-killed"
      - heap_peak > 48*MiB
  - name: limit-and-gomemlimit
    limits: {memory: 64m, memory-swap: 64m}
    env: {GOMEMLIMIT: 48MiB}
    expect:
      - outcome == "completed"
      - memory_max == 64*MiB
      - heap_peak < 60*MiB
      # At most 13 MiB fit between two cycles.
      - gc_cycles > 23
table: [memory_max, gomemlimit, outcome, heap_peak, gc_cycles]
