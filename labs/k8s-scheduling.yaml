version: 1
name: k8s-scheduling
title: The scheduler counts requests, not limits or actual use
about: >-
  A node is full when the requests of its pods add up to what it can allocate, even if they use
  almost nothing. A new pod then stays Pending until another one leaves. Limits do not count, and
  may add up to many times the node's memory. Actual use does not count either, until the kubelet
  reports pressure. In each case one pod is already running on a node with 1.5 GiB, and a second one
  arrives.
defaults:
  cluster: {nodes: 1, memory: 1536Mi}
  timeout: 2m
cases:
  - name: full-by-requests
    label: A pod requests most of the node
    manifests:
      resident:
        apiVersion: v1
        kind: Pod
        spec: {containers: [&idle {name: app, image: memhog, args: [-max=1MiB, -hold=5m], resources: {requests: {memory: 1100Mi}}}]}
      late: {apiVersion: v1, kind: Pod, spec: {containers: [{<<: *idle, resources: {requests: {memory: 500Mi}}}]}}
    steps:
      - wait: pod("resident").running
      - start: late
      - wait: pod("late").conditions.PodScheduled != ""
        name: asked
        expect:
          - pod("late").phase == "Pending" && pod("late").reasons.PodScheduled contains "Insufficient memory"
          - node("node-1").memory_available > 500*MiB
      - stop: resident
      - wait: pod("late").node == "node-1"
  - name: full-by-limits
    label: A pod's limit is far above the node
    manifests:
      resident: &vast {apiVersion: v1, kind: Pod, spec: {containers: [{<<: *idle, resources: {requests: {memory: 10Mi}, limits: {memory: 100Gi}}}]}}
      late: *vast
    steps:
      - wait: pod("resident").running
      - start: late
      - {wait: pod("late").conditions.PodScheduled != "", name: asked, expect: [pod("late").node == "node-1"]}
  - name: full-by-use
    label: A pod uses most of the node
    manifests:
      resident: {apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: memhog, args: [-max=900MiB, -step=150MiB, -every=0s, -hold=5m]}]}}
      late: {apiVersion: v1, kind: Pod, spec: {containers: [{<<: *idle, resources: {requests: {memory: 500Mi}}}]}}
    steps:
      - wait: pod("resident").allocated == 900*MiB
      # The kubelet checks every 10 s, and reports pressure only below 100Mi.
      - {hold: node("node-1").memory_available < 500*MiB && node("node-1").conditions.MemoryPressure == "False", for: 13s}
      - start: late
      - {wait: pod("late").conditions.PodScheduled != "", name: asked, expect: [pod("late").node == "node-1"]}
table:
  - {label: Its request, value: asked.pod("resident").memory_request}
  - {label: Its limit, value: asked.pod("resident").memory_max}
  - {label: Available on the node, value: asked.node("node-1").memory_available}
  - {label: A new pod's request, value: asked.pod("late").memory_request}
  - {label: The new pod is scheduled, value: asked.pod("late").conditions.PodScheduled == "True"}
chart: {type: grid, highlight: [full-by-requests]}
