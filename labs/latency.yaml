version: 1
name: latency
title: A service can be throttled, and slow at the tail, at half its CPU limit
about: >-
  A CPU limit is enforced in each period of 100 ms, not on average. Here one request
  in a while wants 50 ms of CPU at once, and the limit allows 35 ms in a period, so it
  waits for the next one although the average use is far below the limit. GOMAXPROCS=1
  does not save it, as the work is the same: one thread only spends the allowance more
  slowly, and so spends less time throttled. A burst lets unused time be saved up, and
  then the tail is as if there were no limit.
links: [kubernetes/kubernetes#67577, kubernetes/kubernetes#104516]
defaults:
  workload: health
  needs: {native: true, min_cpus: 2}
  steps:
    - get: http://app:8080/readyz
    # Three a second do not lock phase with the period.
    - {load: {url: "http://app:8080/work?threads=2&ms=25", rate: 3, duration: 8s}, name: busy}
cases:
  - name: no-limit
    expect: [busy.nr_throttled == 0]
  - name: limited
    limits: {cpus: 0.35}
    expect:
      - busy.cpu_ms / busy.elapsed_ms < 0.6 * cpu_quota_us / cpu_period_us
      - busy.nr_throttled >= 8
      - {check: busy.max_ms > 1.5 * base.busy.max_ms, against: no-limit}
  - name: limited, GOMAXPROCS=1
    limits: {cpus: 0.35}
    env: {GOMAXPROCS: "1"}
    expect:
      - gomaxprocs == 1
      - {check: busy.throttled_ms < base.busy.throttled_ms, against: limited}
      - {check: busy.p50_ms > 1.5 * base.busy.p50_ms, against: no-limit}
  # The file for a burst has another name on each version.
  - name: burst on v1
    needs: {cgroup: v1}
    limits: {cpus: 0.35, cgroup-conf: {cpu.cfs_burst_us: "35000"}}
    expect: [busy.nr_bursts >= 8, busy.nr_throttled < 8]
  - name: burst on v2
    needs: {cgroup: v2, native: false}
    limits: {cpus: 0.35, cgroup-conf: {cpu.max.burst: "35000"}}
    expect:
      - busy.nr_bursts >= 8
      # Emulation nearly doubles the cost of a request, which no burst this size covers.
      - {check: busy.nr_throttled < 8, when: not host.emulated}
table:
  - cpu_quota_us
  - {heading: Average use, value: busy.cpu_ms / busy.elapsed_ms, unit: percent}
  - {heading: Throttled periods, value: busy.nr_throttled}
  - {heading: Throttled time, value: busy.throttled_ms, unit: ms}
  - {heading: Median, value: busy.p50_ms, unit: ms}
  - {heading: Slowest, value: busy.max_ms, unit: ms}
