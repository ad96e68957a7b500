version: 1
name: k8s-eviction
title: A kubelet evicts pods by their request, use and priority, not by their QoS class
about: >-
  When a node's available memory falls below a threshold, its kubelet evicts pods one at a time.
  Pods that use more than they request go first. Among those, lower priority goes first, and then
  the pod that is furthest above its request. So a Burstable pod can go before a BestEffort one, and
  a Guaranteed pod before a Burstable one. The kubelet ignores disruption budgets, and gives a pod
  two seconds to stop. The pod remains as Failed, and its controller creates a new one. In this lab
  a critical pod, which is never evicted, causes the pressure.
defaults:
  cluster: {nodes: 1, memory: 1536Mi, kubelet: {evictionHard: {memory.available: 900Mi}}}
  timeout: 4m
  manifests:
    ballast:
      apiVersion: v1
      kind: Pod
      spec:
        priorityClassName: system-node-critical
        containers: [&hog {name: app, image: memhog, args: [-max=520MiB, -step=130MiB, -every=0s, -hold=5m]}]
cases:
  - name: page-cache-is-no-pressure
    label: A pod fills 500 MiB of page cache
    manifests:
      ballast:
        spec:
          priorityClassName: null
          volumes: [{name: data, emptyDir: {}}]
          initContainers: [{<<: *hog, name: writer, args: [-file=/data/f, -max=500MiB, -step=100MiB, -every=0s], volumeMounts: &data [{name: data, mountPath: /data}]}]
          containers: [{<<: *hog, args: [-read=/data/f, -hold=5m], volumeMounts: *data}]
    steps:
      - wait: pod("ballast").stdout contains "read"
      # Longer than the 10 s between two of the kubelet's checks.
      - hold: node("node-1").conditions.MemoryPressure == "False"
        for: 13s
        always: [node("node-1").memory_free < 900*MiB, node("node-1").memory_available > 900*MiB]
    expect: [len(evicted) == 0]
  - name: order
    label: The Burstable pod requests 10 MiB
    manifests: &four
      high: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 1000}
      besteffort: {apiVersion: v1, kind: Pod, spec: {containers: [{<<: *hog, args: [-max=20MiB, -hold=5m]}]}}
      burstable:
        apiVersion: v1
        kind: Pod
        spec: {containers: [&burstable {<<: *hog, args: [-max=60MiB, -hold=5m], resources: {requests: {memory: 10Mi}}}]}
      important: {apiVersion: v1, kind: Pod, spec: {priorityClassName: high, containers: [{<<: *hog, args: [-max=80MiB, -hold=5m]}]}}
      guaranteed:
        apiVersion: v1
        kind: Pod
        spec: {containers: [{<<: *hog, args: [-max=40MiB, -hold=5m], resources: {limits: {cpu: 500m, memory: 64Mi}}}]}
    steps: &press
      - wait: >-
          pod("besteffort").allocated == 20*MiB && pod("burstable").allocated == 60*MiB &&
          pod("important").allocated == 80*MiB && pod("guaranteed").allocated == 40*MiB
        name: loaded
      - start: ballast
      - {wait: len(evicted) >= 1, expect: [pod("guaranteed").running]}
      - wait: len(evicted) == 4
    expect:
      - evicted == ["burstable", "besteffort", "important", "guaranteed"]
      - &classes pod("besteffort").qos == "BestEffort" && pod("burstable").qos == "Burstable" && pod("guaranteed").qos == "Guaranteed"
  - name: order, with a larger request
    label: The Burstable pod requests 200 MiB
    manifests:
      <<: *four
      burstable: {apiVersion: v1, kind: Pod, spec: {containers: [{<<: *burstable, resources: {requests: {memory: 200Mi}}}]}}
    steps: *press
    expect: ['evicted == ["besteffort", "important", "guaranteed", "burstable"]', *classes]
  - name: one-eviction
    label: A pod allocates 520 MiB
    cluster: {kubelet: {evictionPressureTransitionPeriod: 25s}}
    manifests:
      victim:
        apiVersion: v1
        kind: Pod
        metadata: {labels: &web {app: web}}
        spec: &stubborn {terminationGracePeriodSeconds: 30, containers: [{<<: *hog, args: [-max=30MiB, -hold=5m, -ignore-term]}]}
      # The ReplicaSet adopts the pod above, so the checks know the pod's name.
      web: {apiVersion: apps/v1, kind: ReplicaSet, spec: {selector: {matchLabels: *web}, template: {metadata: {labels: *web}, spec: *stubborn}}}
      budget: {apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {minAvailable: 1, selector: {matchLabels: *web}}}
    steps:
      - wait: pod("victim").ready && pod("victim").owner == "ReplicaSet"
      - kubectl: wait pdb/budget --for=jsonpath={.status.currentHealthy}=1
      - start: ballast
      - wait: pod("victim").reported.sigterm == 1
      - wait: not pod("victim").running
        expect: [{check: elapsed_ms > 500 && elapsed_ms < 6000, when: kube_at_least("1.31")}]
      - wait: pod("victim").phase == "Failed" && pods("app=web").count == 2 && node("node-1").conditions.MemoryPressure == "True"
      - stop: ballast
      - wait: not pod("ballast").running
      # The transition period starts at the kubelet's last check, which may be 10 s old.
      - {wait: node("node-1").conditions.MemoryPressure == "False", expect: [elapsed_ms > 12000]}
    expect:
      - evicted == ["victim"] && pod("victim").reason == "Evicted" && not pod("victim").deleted
      - 'pod("victim").message matches "^The node was low on resource: memory. Threshold quantity: 900Mi, available: \\w+. Container app was using \\w+, request is 0, has larger"'
      - pod("victim").conditions.DisruptionTarget == "True" && pod("victim").reasons.DisruptionTarget startsWith "TerminationByKubelet"
tables:
  - title: The order of eviction
    cases: [order, "order, with a larger request"]
    rows: [burstable, besteffort, important, guaranteed]
    columns:
      - {label: QoS class, value: pod("$row").qos}
      - pod("$row").priority
      - {label: Request, value: pod("$row").memory_request}
      - {label: Memory in use, value: loaded.pod("$row").working_set}
      - pod("$row").eviction_order
  - title: Page cache that is not read again causes no eviction
    cases: [page-cache-is-no-pressure, one-eviction]
    columns: [{label: Pods evicted, value: len(evicted)}]
chart:
  type: bars
  values: [Memory in use]
  limit: Request
  labels: [QoS class, Priority, Eviction order]
  cases: [order]
  highlight: [order]
