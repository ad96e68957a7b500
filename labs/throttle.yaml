version: 1
name: throttle
title: Two threads spend a one-CPU quota in half a period, and then wait
about: >-
  A CPU limit is an allowance of time in each period of 100 ms, shared by all of a
  container's threads. Two busy threads use up one CPU's worth in 50 ms and are
  stopped for the rest. One thread sits right at the quota: it may be counted as
  throttled in many periods, yet loses almost no time. So judge by throttled time,
  and not by the count.
defaults:
  workload: cpuspin
  needs: {min_cpus: 2}
  expect:
    - outcome == "completed"
cases:
  - name: two-threads
    args: [-threads=2]
    limits: {cpus: 1}
    expect:
      - nr_periods >= 19
      - nr_throttled >= 0.75 * nr_periods
      # Up to 50 ms for each of two threads in 20 periods.
      - throttled_ms > 800
      - {check: throttled_ms > duration_ms / 2, when: host.emulated}
      # A CPU may begin with a slice of 5 ms in hand. It is charged only at a tick,
      # of up to 10 ms, and what it overdraws in the last period is never paid back.
      - cpu_ms <= 100 * (nr_periods + 1) + 2 * (5 + 10)
  - name: one-thread
    args: [-threads=1]
    limits: {cpus: 1}
    expect:
      - nr_periods >= 19
      - {check: throttled_ms < 100, when: not host.emulated}
      # Emulation makes timers late and every wake-up dear, which alone throttles
      # for a sixth of the run. It still stays on the other side of a half.
      - {check: throttled_ms < duration_ms / 2, when: host.emulated}
  - name: no-quota
    args: [-threads=2]
    expect:
      - cpu_quota_us == unlimited
      - nr_periods == 0
      - throttled_ms == 0
table:
  - cpu_quota_us
  - {heading: Throttled periods, value: nr_throttled, of: nr_periods}
  - throttled_ms
  - cpu_ms
  - iterations
