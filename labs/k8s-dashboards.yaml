version: 1
name: k8s-dashboards
title: A dashboard is right about steady load, but it counts cache as memory and misses the spike that kills a pod
about: >-
  People size and alert from the 99th percentile of the working set, the 99th percentile of the CPU
  rate, and the share of throttled periods. Here a real Prometheus scrapes a real kubelet, and the
  queries stand beside the kernel's own figures. Time is scaled down ten times: Prometheus scrapes
  every 3 s in place of 30 s, and a rate is over 30 s in place of 5 minutes. cAdvisor reads the
  cgroups every 2 s in place of 10 s. The kernel adds up
  throttled time over all CPUs, so its share of the run can exceed 100%.
defaults:
  cluster: {nodes: 1, scrape-interval: 3s}
  needs: {mglru: false}
  timeout: 5m
  steps:
    - wait: pod("web").running
    - {hold: pod("web").running, for: 10s}
    - {hold: pod("web").running, for: 30s, name: kernel}
    # This covers just the hold, since cAdvisor's first sample can include the memory of the starting runtime.
    - name: memory
      promql: max(quantile_over_time(0.99, container_memory_working_set_bytes{container="app", namespace="$namespace"}[30s]))
    - name: cpu
      promql: max(quantile_over_time(0.99, rate(container_cpu_usage_seconds_total{container="app", namespace="$namespace"}[30s])[5m:3s]))
    - name: throttled
      promql: >-
        sum(increase(container_cpu_cfs_throttled_periods_total{container="app", namespace="$namespace"}[30s]))
        / sum(increase(container_cpu_cfs_periods_total{container="app", namespace="$namespace"}[30s]))
cases:
  - name: steady
    label: Steady load
    manifests:
      web:
        apiVersion: v1
        kind: Pod
        spec: {containers: [{name: app, image: cpuspin, args: [-threads=1, -for=9m], resources: {limits: {cpu: 300m, memory: 64Mi}}}]}
    expect:
      - abs(cpu.value - kernel.pod("web").cpu_ms / kernel.elapsed_ms) < 0.06
      - abs(memory.value - kernel.pod("web").working_set) < 2*MiB
      - throttled.value > 0.8 && kernel.pod("web").throttled_ms / kernel.elapsed_ms > 0.5
  - name: bursts
    label: Bursts of 300 ms
    manifests:
      web:
        apiVersion: v1
        kind: Pod
        spec: {containers: [{name: app, image: cpuspin, args: [-threads=1, -for=9m, -burst=300ms], resources: {limits: {cpu: 300m, memory: 64Mi}}}]}
    expect:
      - cpu.value < 0.5 * 0.3
      - kernel.pod("web").throttled_ms / kernel.elapsed_ms > 0.1
  - name: just-over
    label: Slightly more load than the limit
    manifests:
      web:
        apiVersion: v1
        kind: Pod
        spec: {containers: [{name: app, image: cpuspin, args: [-threads=1, -for=9m], resources: {limits: {cpu: 900m, memory: 64Mi}}}]}
    expect:
      - throttled.value > 0.5
      # The pod's cgroup has the same quota, and throttles the thread too. CPU time shows what both take from it.
      - kernel.pod("web").cpu_ms / kernel.elapsed_ms > 0.85
  - name: cache
    label: Rereads a file of 40 MiB
    manifests:
      web:
        apiVersion: v1
        kind: Pod
        spec: {containers: [{name: app, image: memhog, args: [-file=/tmp/file, -max=40MiB, -rereads=2, -hold=9m], resources: {limits: {memory: 64Mi}}}]}
    steps:
      - wait: pod("web").reported.flushed == 1
      - {hold: pod("web").running, for: 15s, name: kernel}
      - name: memory
        promql: &memory max(quantile_over_time(0.99, container_memory_working_set_bytes{container="app", namespace="$namespace"}[5m]))
    expect:
      - memory.value > 40*MiB
      - kernel.pod("web").memory_anon < 8*MiB && kernel.pod("web").active_file > 35*MiB
  - name: spike
    label: A short spike to the limit
    # A scrape sometimes does catch the spike.
    repeat: 3
    manifests:
      web:
        apiVersion: v1
        kind: Pod
        spec:
          restartPolicy: Never
          containers: [{name: app, image: memhog, args: [-max=16MiB, -hold=15s, -spike=128MiB], resources: {limits: {memory: 64Mi}}}]
    steps:
      - wait: pod("web").allocated == 16*MiB
      - {hold: pod("web").running, for: 2s, name: kernel}
      - wait: pod("web").phase == "Failed"
      - {hold: pod("web").phase == "Failed", for: 6s}
      - {promql: *memory, name: memory}
    expect:
      - pod("web").outcome == "oom-killed"
      - {check: memory.value < 32*MiB, at_least: 1}
tables:
  - title: A low CPU rate can hide throttling, and many throttled periods can cost little time
    cases: [steady, bursts, just-over]
    columns:
      - {label: Limit in CPUs, value: kernel.pod("web").cpu_quota_us / kernel.pod("web").cpu_period_us}
      - {label: p99 of CPUs used (query), value: cpu.value}
      - {label: Periods throttled (query), value: throttled.value, unit: percent}
      - {label: Time throttled (kernel), value: kernel.pod("web").throttled_ms / kernel.elapsed_ms, unit: percent}
  - title: The working set counts cache, and misses a spike
    cases: &memory-cases [steady, cache, spike]
    columns:
      - {label: p99 of the working set (query), value: memory.value, unit: bytes}
      - {label: Usual anonymous memory, value: kernel.pod("web").memory_anon}
      - {label: Memory limit, value: kernel.pod("web").memory_max, pin: true}
      - {label: Outcome, value: pod("web").outcome}
chart:
  type: bars
  values: [p99 of the working set (query)]
  limit: Memory limit
  labels: [Usual anonymous memory, Outcome]
  cases: *memory-cases
  highlight: [cache, spike]
