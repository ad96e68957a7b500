version: 1
name: k8s-conditions
title: Pressure taints only keep new pods off a node, while the not-ready and unreachable taints also remove its pods
about: >-
  Each unhealthy condition of a node becomes a taint. Memory, disk and PID pressure and an
  unavailable network give a NoSchedule taint, which no QoS class tolerates. A node that reports
  that it is not Ready, or that stops reporting, also gets a NoExecute taint. Its pods are deleted
  when their toleration runs out, which takes 300 s by default and 5 s here. A DaemonSet's pods
  tolerate that taint for ever. When no node at all is Ready, the NoExecute taints are removed.
defaults:
  cluster:
    nodes: 1
    memory: 1536Mi
    kubelet: {evictionHard: {memory.available: 900Mi, nodefs.available: 82%, pid.available: 90%}}
  timeout: 4m
  manifests:
    besteffort: &late
      apiVersion: v1
      kind: Pod
      metadata: {labels: {app: late}}
      spec: {containers: [&idle {name: app, image: memhog, args: [-max=1MiB, -hold=5m]}]}
    burstable: {<<: *late, spec: {containers: [{<<: *idle, resources: {requests: {memory: 16Mi}}}]}}
    guaranteed: {<<: *late, spec: {containers: [{<<: *idle, resources: {limits: {cpu: 500m, memory: 16Mi}}}]}}
cases:
  - name: healthy
    label: A healthy node
    steps: [{wait: 'pods("app=late", "node-1").count == 3'}]
    expect:
      - node("node-1").conditions.Ready == "True" && len(node("node-1").taints) == 0
      - node("node-1").conditions.MemoryPressure + node("node-1").conditions.DiskPressure + node("node-1").conditions.PIDPressure == "FalseFalseFalse"
      - &usual '["node.kubernetes.io/not-ready:NoExecute for 300s", "node.kubernetes.io/unreachable:NoExecute for 300s"] == pod("guaranteed").tolerations'
  - name: network
    label: Network unavailable
    manifests: {resident: {apiVersion: v1, kind: Pod, spec: {containers: [*idle]}}}
    steps:
      - wait: pod("resident").ready
      # A network plugin would set this.
      - kubectl: [patch, node, node-1, --subresource=status, -p, '{"status": {"conditions": [{"type": "NetworkUnavailable", "status": "True"}]}}']
      - {wait: 'node("node-1").taints == ["node.kubernetes.io/network-unavailable:NoSchedule"]', name: tainted}
      - start: besteffort
      - start: burstable
      - start: guaranteed
      - &kept_out
        wait: >-
          pod("besteffort").reasons.PodScheduled contains "untolerated taint" &&
          pod("burstable").reasons.PodScheduled contains "untolerated taint" &&
          pod("guaranteed").reasons.PodScheduled contains "untolerated taint"
        expect: ['pods("app=late", "node-1").count == 0', *usual]
      - {hold: pod("resident").ready && not pod("resident").terminating, for: 2s}
  - name: memory
    label: Memory pressure
    manifests:
      hog:
        apiVersion: v1
        kind: Pod
        spec: &critical
          priorityClassName: system-node-critical
          nodeName: node-1
          containers: [&ballast {<<: *idle, args: [-max=520MiB, -step=130MiB, -every=0s, -hold=5m]}]
    steps:
      - {wait: 'node("node-1").taints == ["node.kubernetes.io/memory-pressure:NoSchedule"]', name: tainted}
      - start: besteffort
      - start: burstable
      - start: guaranteed
      - *kept_out
  - name: pids
    label: PID pressure
    manifests:
      hog: {apiVersion: v1, kind: Pod, spec: {<<: *critical, containers: [{name: app, image: forker, args: [-max=1200, -hold=5m]}]}}
    steps:
      - {wait: 'node("node-1").taints == ["node.kubernetes.io/pid-pressure:NoSchedule"]', name: tainted}
      - start: besteffort
      - start: burstable
      - start: guaranteed
      - *kept_out
  - name: disk
    label: Disk pressure
    manifests:
      hog:
        apiVersion: v1
        kind: Pod
        spec:
          <<: *critical
          volumes: [{name: data, emptyDir: {}}]
          containers: [{<<: *idle, args: [-file=/data/f, -max=500MiB, -step=100MiB, -every=0s, -hold=5m], volumeMounts: [{name: data, mountPath: /data}]}]
    steps:
      - {wait: 'node("node-1").taints == ["node.kubernetes.io/disk-pressure:NoSchedule"]', name: tainted}
      - start: besteffort
      - start: burstable
      - start: guaranteed
      - *kept_out
  - name: memory, with a second node
    label: Memory pressure, where the kubelet evicts a pod
    cluster: &pair
      nodes: 2
      flags:
        kube-apiserver: {default-not-ready-toleration-seconds: 5, default-unreachable-toleration-seconds: 5}
        kube-controller-manager: {node-eviction-rate: 10}
    manifests:
      besteffort: null
      burstable: null
      guaranteed: null
      hog: {apiVersion: v1, kind: Pod, spec: *critical}
      web:
        apiVersion: apps/v1
        kind: ReplicaSet
        spec:
          selector: {matchLabels: &web {app: web}}
          template:
            metadata: {labels: *web}
            spec:
              containers: [*idle]
              affinity:
                nodeAffinity:
                  preferredDuringSchedulingIgnoredDuringExecution:
                    - {weight: 100, preference: {matchFields: [{key: metadata.name, operator: In, values: [node-1]}]}}
    steps:
      - wait: pods("app=web", "node-1").ready == 1
      - start: hog
      - {wait: 'pods("app=web", "node-2").count == 1', name: tainted}
    expect: ['len(evicted) >= 1 && "node.kubernetes.io/memory-pressure:NoSchedule" in node("node-1").taints']
  - name: not-ready
    label: Not Ready
    cluster: *pair
    manifests: &tenants
      besteffort: {metadata: null, spec: {nodeName: node-1}}
      burstable: null
      guaranteed: null
      agent:
        apiVersion: apps/v1
        kind: DaemonSet
        spec:
          selector: {matchLabels: &agent {app: agent}}
          template: {metadata: {labels: *agent}, spec: {nodeSelector: {kubernetes.io/hostname: node-1}, containers: [*idle]}}
    steps:
      - &settled {wait: pod("besteffort").ready && pods("app=agent").ready == 1}
      - stop: node-1/containerd
      - wait: '"node.kubernetes.io/not-ready:NoExecute" in node("node-1").taints && "node.kubernetes.io/not-ready:NoSchedule" in node("node-1").taints'
        name: tainted
        expect: [node("node-1").conditions.Ready == "False"]
      - &thrown_off
        wait: pod("besteffort").terminating
        expect: [elapsed_ms > 3000 && elapsed_ms < 7000, pod("besteffort").reasons.DisruptionTarget startsWith "DeletionByTaintManager"]
      # With no kubelet to confirm its end, the pod stays Terminating.
      - &stays {hold: pods("app=agent").count == 1 && pods("app=agent").terminating == 0 && pod("besteffort").terminating, for: 3s}
  - name: unreachable
    label: No longer reporting
    cluster: *pair
    manifests: *tenants
    steps:
      - *settled
      - stop: node-1/kubelet
      - wait: '"node.kubernetes.io/unreachable:NoExecute" in node("node-1").taints && "node.kubernetes.io/unreachable:NoSchedule" in node("node-1").taints'
        name: tainted
        expect:
          - node("node-1").conditions.Ready == "Unknown"
          # The grace runs from the last heartbeat, which may be 10 s old.
          - {check: elapsed_ms > 38000 && elapsed_ms < 55000, when: kube_at_least("1.32")}
      - *thrown_off
      - *stays
      # When the last node falls silent too, the first loses its NoExecute. The last may
      # get one in the same moment, by a race in the controller.
      - stop: node-2/kubelet
      - wait: node("node-2").conditions.Ready == "Unknown" && not ("node.kubernetes.io/unreachable:NoExecute" in node("node-1").taints)
      - {hold: 'node("node-1").taints == ["node.kubernetes.io/unreachable:NoSchedule"]', for: 3s}
tables:
  - title: A node that is Ready, and three new pods
    cases: [healthy, network, memory, pids, disk]
    columns:
      - &taints {label: Taints, value: tainted.node("node-1").taints}
      - {label: "New pods placed, of 3", value: 'pods("app=late", "node-1").count'}
      - &deleted {label: Pods deleted by a taint, value: 'pods("app!=agent").terminating', pin: true}
  - title: A pod that is already running
    cases: ["memory, with a second node", not-ready, unreachable]
    columns: [*taints, *deleted]
chart:
  type: grid
  values: ["New pods placed, of 3", Pods deleted by a taint]
  cases: [healthy, network, memory, pids, disk, "memory, with a second node", not-ready, unreachable]
  highlight: [not-ready, unreachable]
