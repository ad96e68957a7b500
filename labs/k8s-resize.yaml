version: 1
name: k8s-resize
title: Kubernetes 1.34 resizes a pod without a restart, but holds back a memory limit that is below its use
about: >-
  A pod's requests and limits can be changed in place, through its resize subresource. The kubelet
  writes the new values to the container's cgroup, and the program keeps running. From 1.25, Go
  notices a new CPU limit within seconds. Before the kubelet lowers a memory limit, it compares that
  with the memory in use. If the container would not fit, the old limit stays in force, and the pod
  keeps the condition PodResizeInProgress. The kubelet goes by its last reading, so a program that has
  just grown can still be OOM-killed. docker update makes no such check; see the live-update lab.
links: [kubernetes/enhancements#1287]
defaults:
  cluster: {nodes: 1, version: "1.34"}
  go: "1.26"
  needs: {cgroup: v2, min_cpus: 4}
  timeout: 3m
  manifests:
    web:
      apiVersion: v1
      kind: Pod
      metadata: {labels: {app: web}}
      spec:
        containers:
          - &app
            name: app
            image: memhog
            args: [-max=60MiB, -every=10ms, -hold=5m]
            resources: {requests: {cpu: 100m, memory: 16Mi}, limits: {cpu: 2, memory: 128Mi}}
  expect:
    - pod("web").running && pod("web").restarts == 0 && pod("web").oom_kills == 0
cases:
  - name: more-cpu
    label: CPU limit from 2 to 3
    manifests: {web: {spec: {containers: [{<<: *app, image: cpuspin, args: [-threads=1, -burst=10ms, -for=5m]}]}}}
    steps:
      - wait: pod("web").ready && pod("web").gomaxprocs == 2 && pod("web").cpu_quota_us == 200000
      - kubectl: >-
          patch pod web --subresource=resize
          --patch='{"spec": {"containers": [{"name": "app", "resources": {"limits": {"cpu": "3"}}}]}}'
      - wait: pod("web").cpu_quota_us == 300000
      - {wait: pod("web").gomaxprocs == 3, timeout: 15s}
      - &settled {wait: pod("web").conditions.PodResizeInProgress == ""}
  - name: less-memory
    label: Memory limit from 128Mi to 96Mi, with 60 MiB in use
    steps:
      - &filled {wait: pod("web").ready && pod("web").allocated == 60*MiB && pod("web").memory_max == 128*MiB}
      - kubectl: >-
          patch pod web --subresource=resize
          --patch='{"spec": {"containers": [{"name": "app", "resources": {"limits": {"memory": "96Mi"}}}]}}'
      - wait: pod("web").memory_max == 96*MiB
      - *settled
  - name: memory-below-use
    label: Memory limit from 128Mi to 32Mi, with 60 MiB in use
    steps:
      - *filled
      # The kubelet goes by its own last reading of the memory in use, which may be from before the program filled it.
      - {hold: pod("web").running, for: 6s}
      - kubectl: >-
          patch pod web --subresource=resize
          --patch='{"spec": {"containers": [{"name": "app", "resources": {"limits": {"memory": "32Mi"}}}]}}'
      - wait: pod("web").reasons.PodResizeInProgress contains "below current usage"
      - {hold: pod("web").running && pod("web").memory_max == 128*MiB, for: 5s}
table:
  - go_version
  - {label: Quota in cpu.max, value: pod("web").cpu_quota_us}
  - {label: GOMAXPROCS, value: pod("web").gomaxprocs}
  - {label: memory.max, value: pod("web").memory_max}
  - {label: Resize completed, value: pod("web").conditions.PodResizeInProgress == ""}
  - {label: Pod restarted, value: pods("app=web").restarted > 0}
chart:
  type: grid
  values: [Quota in cpu.max, GOMAXPROCS, memory.max, Resize completed, Pod restarted]
  highlight: [memory-below-use]
