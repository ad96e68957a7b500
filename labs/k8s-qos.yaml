version: 1
name: k8s-qos
title: How a pod gets its QoS class, and what the kernel sees of it
about: >-
  A pod is Guaranteed when the CPU and memory requests of every container equal its limits. A
  request that is left out is copied from the limit, so limits alone are enough. A difference of one
  millicore, or one init container with nothing set, makes the pod Burstable. The kernel sees the
  class only as oom_score_adj. For a Burstable pod that depends on its memory request, not on its
  priority.
defaults:
  cluster: {nodes: 1}
  timeout: 2m
  steps: [{wait: pod("web").running}]
cases:
  - name: nothing-set
    label: No requests or limits
    manifests:
      web:
        apiVersion: v1
        kind: Pod
        spec: {containers: [&idle {name: app, image: memhog, args: [-max=1MiB, -hold=5m]}]}
    expect: [pod("web").qos == "BestEffort", pod("web").oom_score_adj == 1000]
  - name: requests-below-limits, high priority
    label: Requests below limits, and a high priority
    manifests:
      high: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 1000000}
      web:
        apiVersion: v1
        kind: Pod
        spec:
          priorityClassName: high
          containers: [{<<: *idle, resources: {requests: {cpu: 50m, memory: 64Mi}, limits: {cpu: 200m, memory: 128Mi}}}]
    expect: &burstable
      - pod("web").qos == "Burstable"
      - pod("web").oom_score_adj == 1000 - floor(1000 * 64*MiB / node("node-1").memory_capacity)
  - name: requests-equal-limits
    label: Requests equal to limits
    manifests:
      web:
        apiVersion: v1
        kind: Pod
        spec: {containers: [{<<: *idle, resources: {requests: &all {cpu: 500m, memory: 64Mi}, limits: *all}}]}
    expect: &guaranteed [pod("web").qos == "Guaranteed", pod("web").oom_score_adj == -997]
  - name: limits-only
    label: Only limits
    manifests:
      web: {apiVersion: v1, kind: Pod, spec: {containers: [&limited {<<: *idle, resources: {limits: *all}}]}}
    expect: *guaranteed
  - name: one-millicore-less
    label: A CPU request 1m below its limit
    manifests:
      web: {apiVersion: v1, kind: Pod, spec: {containers: [{<<: *idle, resources: {requests: {cpu: 499m}, limits: *all}}]}}
    expect: *burstable
  - name: no-cpu-limit
    label: No CPU limit
    manifests:
      web: {apiVersion: v1, kind: Pod, spec: {containers: [{<<: *idle, resources: {requests: *all, limits: {memory: 64Mi}}}]}}
    expect: *burstable
  - name: bare-init-container
    label: Only limits, and an init container with none
    manifests:
      web: {apiVersion: v1, kind: Pod, spec: {initContainers: [{name: init, image: memhog, args: [-max=1MiB]}], containers: [*limited]}}
    expect: *burstable
table:
  - {label: QoS class, value: pod("web").qos}
  - {label: oom_score_adj, value: pod("web").oom_score_adj}
chart: {type: grid, highlight: [limits-only, one-millicore-less]}
