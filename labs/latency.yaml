version: 1
name: latency
title: CPU throttling can multiply the p99 latency of a service that uses half its limit
about: >-
  The kernel enforces a CPU limit in each period of 100 ms, not on average. This service gets about
  100 requests a second, and one in 32 needs 50 ms of CPU time. The limit allows 35 ms in a period,
  so such a request waits for the next period, although the average use is far below the limit.
  GOMAXPROCS=1 does not help: one thread is throttled for less time, but takes longer over the same
  work. A burst lets the container save unused time, which brings the p99 back to what it is without
  a limit.
links: [kubernetes/kubernetes#67577, kubernetes/kubernetes#104516]
defaults:
  workload: health
  needs: {native: true, min_cpus: 2}
  steps:
    - get: http://app:8080/readyz
    # A p99 needs 1,000 requests. At this rate the costly ones fall at every point of the period.
    - {load: {url: "http://app:8080/work?threads=2&ms=25&every=32", rate: 97, duration: 11s}, name: busy}
cases:
  - name: no-limit
    label: No limit
    expect: [busy.nr_throttled == 0]
  - name: limited
    label: Limit of 0.35 CPUs
    limits: {cpus: 0.35}
    expect:
      - busy.cpu_ms / busy.elapsed_ms < 0.6 * cpu_quota_us / cpu_period_us
      - busy.nr_throttled >= 8
      - {check: busy.p99_ms > 1.5 * base.busy.p99_ms, against: no-limit}
  - name: limited, GOMAXPROCS=1
    label: The limit, and GOMAXPROCS=1
    limits: {cpus: 0.35}
    env: {GOMAXPROCS: "1"}
    expect:
      - gomaxprocs == 1
      - {check: busy.throttled_ms < base.busy.throttled_ms, against: limited}
      - {check: busy.p99_ms > 1.5 * base.busy.p99_ms, against: no-limit}
  # The file for a burst has another name on each version.
  - name: burst on v1
    label: The limit, and a burst on cgroup v1
    needs: {cgroup: v1}
    limits: {cpus: 0.35, cgroup-conf: {cpu.cfs_burst_us: "35000"}}
    expect: &burst [busy.nr_bursts >= 8, busy.nr_throttled < 8]
  - name: burst on native v2
    label: The limit, and a burst on cgroup v2
    needs: {cgroup: v2}
    limits: &v2 {cpus: 0.35, cgroup-conf: {cpu.max.burst: "35000"}}
    expect: *burst
  # Under emulation the cheap requests alone need more CPU than the limit allows, so this case leaves them out.
  - name: burst on v2
    label: The limit, and a burst on cgroup v2, at 3 requests a second
    needs: {cgroup: v2, native: false}
    limits: *v2
    steps:
      - get: http://app:8080/readyz
      - {load: {url: "http://app:8080/work?threads=2&ms=25", rate: 3, duration: 8s}, name: busy}
    expect:
      - busy.nr_bursts >= 8
      # Emulation nearly doubles the cost of a request, which no burst this size covers.
      - {check: busy.nr_throttled < 8, when: not host.emulated}
tables:
  - cases: &mixed [no-limit, limited, "limited, GOMAXPROCS=1", burst on v1, burst on native v2]
    columns:
      - &use {label: Average use of a CPU, value: busy.cpu_ms / busy.elapsed_ms, unit: percent}
      - &periods {label: Throttled periods, value: busy.nr_throttled, of: busy.nr_periods}
      - &median {label: Median latency, value: busy.p50_ms, unit: ms}
      - {label: p99 latency, value: busy.p99_ms, unit: ms}
  - title: With only the costly requests
    cases: [burst on v2]
    columns: [*use, *periods, *median]
chart: {type: bars, values: [p99 latency], labels: [Average use of a CPU], cases: *mixed, highlight: [limited]}
