version: 1
name: k8s-scheduling
title: The scheduler counts requests, and neither limits nor use
about: >-
  A node is full when its pods' requests add up to what it can allocate, even if they
  use next to nothing. A newcomer then stays Pending until one of them goes. Limits
  play no part: they may add up to many times the node. Nor does use, until the
  kubelet reports pressure.
defaults:
  cluster: {nodes: 1, memory: 1536Mi}
  timeout: 2m
cases:
  - name: full-by-requests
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
    manifests:
      resident: &vast {apiVersion: v1, kind: Pod, spec: {containers: [{<<: *idle, resources: {requests: {memory: 10Mi}, limits: {memory: 100Gi}}}]}}
      late: *vast
    steps:
      - wait: pod("resident").running
      - start: late
      - {wait: pod("late").conditions.PodScheduled != "", name: asked, expect: [pod("late").node == "node-1"]}
  - name: full-by-use
    manifests:
      resident: {apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: memhog, args: [-max=900MiB, -step=150MiB, -every=0s, -hold=5m]}]}}
      late: {apiVersion: v1, kind: Pod, spec: {containers: [{<<: *idle, resources: {requests: {memory: 500Mi}}}]}}
    steps:
      - wait: pod("resident").allocated == 900*MiB
      # The kubelet, which checks every 10 s, minds only below 100Mi.
      - {hold: node("node-1").memory_available < 500*MiB && node("node-1").conditions.MemoryPressure == "False", for: 13s}
      - start: late
      - {wait: pod("late").conditions.PodScheduled != "", name: asked, expect: [pod("late").node == "node-1"]}
table:
  - {heading: Available on the node, value: asked.node("node-1").memory_available}
  - {heading: Newcomer scheduled, value: asked.pod("late").conditions.PodScheduled}
