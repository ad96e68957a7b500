version: 1
name: k8s-drain
title: Starting replacement pods first can empty a node faster than kubectl drain, and no disruption budget stops it
about: >-
  Under a disruption budget, a drain moves one pod at a time, and the service runs with one replica
  too few. A surge gives the node's pods the lowest deletion cost, starts a copy of each on another
  node, and labels each copy when it is Ready. The ReplicaSet then has one pod too many, and deletes
  the original. That is faster, and the service never runs short. But a deletion is not an eviction,
  so it ignores the budget. Deletion cost is also only the fourth thing that a ReplicaSet considers:
  if another replica is not Ready, it deletes that one instead.
defaults:
  cluster: {nodes: 2}
  timeout: 5m
  manifests:
    budget: {apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {maxUnavailable: 1, selector: &selector {matchLabels: &web {app: web}}}}
    web:
      apiVersion: apps/v1
      kind: Deployment
      spec:
        replicas: 3
        selector: *selector
        template: &template
          metadata: {labels: *web}
          spec: {containers: [&server {name: app, image: health, args: [-slow-start=4s], readinessProbe: {httpGet: {path: /readyz, port: 8080}, periodSeconds: 2, timeoutSeconds: 5}}]}
cases:
  - name: drain
    label: A drain, where the budget allows one pod at a time
    steps:
      - kubectl: cordon node-2
      - start: web
      - &all_up {wait: 'pods("app=web", "node-1").ready == 3'}
      - &open {kubectl: uncordon node-2, name: before}
      - kubectl: drain node-1
      - &moved {wait: 'pods("app=web", "node-1").count == 0 && pods("app=web").ready == 3', name: moved}
      # Without the budget, a drain evicts them all at once.
      - stop: budget
      - kubectl: uncordon node-1
      - {kubectl: drain node-2, expect: [ok, pods("app=web").least_ready == 0]}
    expect: [moved.pods("app=web").least_ready == 2]
  - name: surge, where the budget forbids a drain
    label: Copies first, where the budget allows no disruption
    manifests: {budget: {spec: {maxUnavailable: 0}}}
    steps:
      - kubectl: cordon node-2
      - start: web
      - *all_up
      - {kubectl: drain node-1 --timeout=2s, expect: [not ok, output contains "disruption budget"]}
      - *open
      - surge: {node: node-1, selector: app=web}
      - *moved
    expect:
      - moved.pods("app=web").least_ready == 3
      # A surge saves time by waiting for all the copies at once. On a host so slow that starting a pod takes far
      # longer than waiting for it, the two methods take about as long, and this check fails.
      - {check: moved.at_ms - before.at_ms < base.moved.at_ms - base.before.at_ms, against: drain}
  - name: surge, beside an unready replica
    label: Copies first, while another replica is not Ready
    manifests:
      budget: null
      target: &replica {apiVersion: v1, kind: Pod, metadata: {labels: *web}, spec: {nodeName: node-1, containers: [*server]}}
      unready: {<<: *replica, spec: {nodeName: node-2, containers: [{<<: *server, args: [-outage]}]}}
      web: {kind: ReplicaSet, spec: {replicas: 2}}
      # A copy that kept its original's node.
      pinned: {<<: *replica, metadata: {name: pinned}}
      # Its pod has the labels too, but another controller.
      rival: {apiVersion: apps/v1, kind: ReplicaSet, spec: {selector: *selector, template: *template}}
    steps:
      - wait: pod("target").ready && pod("unready").phase == "Running"
      - start: web
      - wait: pod("target").owner == "ReplicaSet" && pod("unready").owner == "ReplicaSet"
      - surge: {node: node-1, selector: app=web}
      - wait: pod("unready").deleted
        expect: [pod("target").ready && not pod("target").terminating, pod("target-copy").owner == "ReplicaSet", pod("unready").conditions.DisruptionTarget == ""]
      - start: pinned
      - start: rival
      - wait: pod("pinned").running && pods("app=web").count == 3
        expect: ['"node.kubernetes.io/unschedulable:NoSchedule" in node("node-1").taints', pods("app=web").terminating == 0]
tables:
  - title: Moving three replicas to another node
    cases: &moves [drain, "surge, where the budget forbids a drain"]
    columns:
      - {label: Time to move three replicas, value: moved.at_ms - before.at_ms, unit: ms}
      - {label: Fewest replicas Ready, value: moved.pods("app=web").least_ready}
  - title: Which pod the ReplicaSet deletes
    cases: ["surge, beside an unready replica"]
    columns:
      - {label: The pod that was copied, value: pod("target").deleted}
      - {label: The replica that is not Ready, value: pod("unready").deleted}
chart:
  type: bars
  values: [Time to move three replicas]
  labels: [Fewest replicas Ready]
  cases: *moves
  highlight: ["surge, where the budget forbids a drain"]
