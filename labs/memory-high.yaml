version: 1
name: memory-high
title: Above memory.high a program is not killed, but it almost stops
about: >-
  memory.high is not a hard limit. Above it, the kernel reclaims what it can and then delays each
  allocation, for longer the further the container is over. Without swap it cannot reclaim anonymous
  memory. A program that needs more therefore slows to a crawl, and never reaches the hard limit
  that would kill and restart it. From outside you see only a timeout.
links: [kubernetes/enhancements#4243]
defaults:
  workload: memhog
  args: [-max=96MiB, -step=4MiB, -every=10ms]
  needs: {cgroup: v2}
  limits: {memory: 128m, memory-swap: 128m}
  expect:
    - oom_kills == 0
cases:
  - name: no-high
    label: No memory.high
    expect: [outcome == "completed", allocated == 96*MiB, high_events == 0, duration_ms < 5000]
  - name: high
    label: memory.high of 32 MiB, watched for 5 s
    timeout: 5s
    limits: {cgroup-conf: {memory.high: 32M}}
    expect:
      - memory_high == 32*MiB
      - outcome == "timed-out"
      - high_events > 0
      - allocated < 48*MiB
      - memory_stall_ms > duration_ms / 2
table:
  - {label: Allocated of the 96 MiB that it wants, value: allocated}
  - {label: Time spent waiting for memory, value: memory_stall_ms / duration_ms, unit: percent}
  - {value: oom_kills, pin: true}
chart: {type: bars, values: [Time spent waiting for memory], labels: [allocated, oom_kills], highlight: [high]}
