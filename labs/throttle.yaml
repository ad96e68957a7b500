version: 1
name: throttle
title: Two threads use up a one-CPU quota in half a period, and then wait
about: >-
  A CPU limit is a quota of CPU time for each period of 100 ms, which all of a container's threads
  share. Two busy threads use up the quota of one CPU in 50 ms, and the kernel stops them for the
  rest of the period. One thread uses just about the quota. It may be counted as throttled in many
  periods, but it loses almost no time. So judge throttling by the throttled time, not by the count
  of periods.
defaults:
  workload: cpuspin
  needs: {min_cpus: 2}
  expect:
    - outcome == "completed"
cases:
  - name: two-threads
    label: Two threads, limit of 1 CPU
    args: [-threads=2, -trace=400ms]
    limits: {cpus: 1}
    expect:
      - nr_periods >= 19
      - nr_throttled >= 0.75 * nr_periods
      # Up to 50 ms for each of two threads in 20 periods.
      - throttled_ms > 800
      - {check: throttled_ms > duration_ms / 2, when: host.emulated}
      # Each CPU may start with a slice of 5 ms. Time is charged only at a tick, which is up to 10 ms long,
      # so each may also exceed the quota by that much in the last period.
      - cpu_ms <= 100 * (nr_periods + 1) + 2 * (5 + 10)
  - name: one-thread
    label: One thread, limit of 1 CPU
    args: [-threads=1, -trace=400ms]
    limits: {cpus: 1}
    expect:
      - nr_periods >= 19
      - {check: throttled_ms < 100, when: not host.emulated}
      # Under emulation, late timers and costly wake-ups alone cause throttling for a sixth of the run.
      - {check: throttled_ms < duration_ms / 2, when: host.emulated}
  - name: no-quota
    label: Two threads, no limit
    args: [-threads=2, -trace=400ms]
    expect:
      - cpu_quota_us == unlimited
      - nr_periods == 0
      - throttled_ms == 0
table:
  - cpu_quota_us
  - {label: Throttled periods, value: nr_throttled, of: nr_periods}
  - throttled_ms
  - cpu_ms
  - iterations
chart: {type: threads, labels: [throttled_ms], highlight: [two-threads]}
