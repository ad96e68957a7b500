version: 1
name: k8s-gomaxprocs
title: On a cgroup v1 node, a Go 1.25 pod misses its CPU limit
about: >-
  On a cgroup v1 node, containerd leaves every pod in the host's cgroup namespace. There Go 1.25
  looks for its limit at the wrong path, and uses all the node's CPUs. No field of a pod changes
  that. Build with Go 1.26, or set GOMAXPROCS.
links: [golang/go#76390]
matrix:
  needs.cgroup: [v1, v2]
  go: ["1.25", "1.26"]
cases:
  - name: 1-cpu
    label: Limit of 1 CPU, for which Go should choose a GOMAXPROCS of 2
    cluster: {nodes: 1}
    needs: {min_cpus: 4}
    timeout: 2m
    manifests:
      web:
        apiVersion: v1
        kind: Pod
        spec: {containers: [{name: app, image: memhog, args: [-max=1MiB, -hold=5m], resources: {limits: {cpu: 1}}}]}
    steps: [{wait: pod("web").allocated > 0}]
    expect:
      - pod("web").cpu_quota_us == 100000
      - 'pod("web").cgroupns == (host.cgroup == "v1" ? "host" : "private")'
      - check: pod("web").gomaxprocs == 2
        when: go_at_least("1.25")
        known_bug:
          issue: golang/go#76390
          when: '!go_at_least("1.26") && host.cgroup == "v1"'
          instead: pod("web").gomaxprocs == pod("web").num_cpu
table:
  - go_version
  - host.cgroup
  - {label: CPUs available, value: pod("web").num_cpu}
  - {label: GOMAXPROCS, value: pod("web").gomaxprocs}
chart: {type: bars, values: [GOMAXPROCS], labels: [CPUs available]}
