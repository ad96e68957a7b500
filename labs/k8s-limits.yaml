version: 1
name: k8s-limits
title: What a container's requests and limits become in its cgroup on Kubernetes
about: >-
  A CPU request becomes shares or a weight, and a CPU limit becomes a quota. A memory limit becomes
  a hard limit, with swap off. The memory request appears in no cgroup file: only the scheduler, the
  eviction order and the OOM score use it. A container that wants more CPU than its limit is slowed
  down, never killed.
defaults:
  cluster: {nodes: 1}
  timeout: 2m
  steps: [{wait: pod("web").running}]
cases:
  - name: nothing-set
    label: Nothing set
    manifests:
      web:
        apiVersion: v1
        kind: Pod
        spec: {containers: [&idle {name: app, image: memhog, args: [-max=1MiB, -hold=5m]}]}
    expect:
      - pod("web").memory_max == unlimited && pod("web").cpu_quota_us == unlimited
      - {check: pod("web").cpu_shares == 2, when: &v1 host.cgroup == "v1"}
      - {check: pod("web").cpu_weight == 1, when: &v2 host.cgroup == "v2"}
  - name: 25m and 32Mi, up to 100m and 64Mi
    label: Requests 25m and 32Mi, limits 100m and 64Mi
    manifests:
      web:
        apiVersion: v1
        kind: Pod
        spec: {containers: [{<<: *idle, resources: {requests: {cpu: 25m, memory: 32Mi}, limits: {cpu: 100m, memory: 64Mi}}}]}
    expect:
      - pod("web").cpu_quota_us == 10000 && pod("web").cpu_period_us == 100000
      - pod("web").memory_max == 67108864 && pod("web").swap_max == 0
      - {check: pod("web").cpu_shares == 25 && pod("web").memory_reservation == unlimited, when: *v1}
      - {check: pod("web").cpu_weight == weight_of(25), when: *v2}
      - {check: pod("web").memory_reservation == 0 && pod("web").file("memory.min") == 0 && pod("web").memory_high == unlimited, when: *v2}
  - name: 500m and 100M, spinning
    label: Limits 500m and 100M
    manifests:
      web:
        apiVersion: v1
        kind: Pod
        spec: {containers: [{name: app, image: cpuspin, args: [-for=5m], resources: {limits: {cpu: 500m, memory: 100M}}}]}
    steps:
      - wait: pod("web").iterations > 0
      - {hold: pod("web").running, for: 2s, expect: [pod("web").nr_throttled >= 10]}
    expect:
      # 100,000,000 bytes, down to a whole page.
      - pod("web").memory_max == 99999744 && pod("web").cpu_quota_us == 50000
      - pod("web").restarts == 0
      - {check: pod("web").cpu_shares == 512, when: *v1}
      - {check: pod("web").cpu_weight == weight_of(512), when: *v2}
table:
  - {label: CPU shares (v1), value: pod("web").cpu_shares}
  - {label: CPU weight (v2), value: pod("web").cpu_weight}
  - {label: CPU quota per 100 ms, value: pod("web").cpu_quota_us}
  - {label: Memory limit, value: pod("web").memory_max}
  - {label: Swap limit, value: pod("web").swap_max}
chart: {type: grid, highlight: ["25m and 32Mi, up to 100m and 64Mi"]}
