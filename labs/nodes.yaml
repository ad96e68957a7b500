version: 1
name: nodes
title: Go 1.25 misses its CPU limit on a cgroup v1 node with more than two CPUs
about: >-
  This lab runs one small container with a limit of one CPU. Use it with --host kube:CONTEXT to test
  each node of your own cluster. Go should set GOMAXPROCS to 2. On a node with cgroup v1, Go 1.25
  uses all the CPUs instead, and is then throttled.
links: [golang/go#76390]
matrix:
  go: ["1.25"]
cases:
  - name: 1-cpu
    label: Limit of 1 CPU, for which Go should choose 2
    workload: cpuspin
    args: [-for=0s]
    limits: {cpus: 1}
    expect:
      - cpu_quota_us == 100000
      - check: gomaxprocs == min(2, num_cpu)
        when: go_at_least("1.25")
        known_bug:
          issue: golang/go#76390
          when: '!go_at_least("1.26") && host.cgroup == "v1" && cgroupns == "host" && num_cpu > 2'
          instead: gomaxprocs == num_cpu
table:
  - host.node
  - host.cgroup
  - go_version
  - {label: CPUs available, value: num_cpu, pin: true}
  - {value: gomaxprocs, pin: true}
  - {label: Misses its limit, value: gomaxprocs > 2, pin: true}
chart: {type: bars, values: [gomaxprocs], labels: [CPUs available]}
