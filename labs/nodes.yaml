version: 1
name: nodes
title: Where a Go 1.25 program misses its CPU limit
about: >-
  One small container with a limit of one CPU, for --host kube:CONTEXT to run on each
  node of your cluster. Go should choose 2. On a node with cgroup v1 and more than two
  CPUs, Go 1.25 takes them all, and is throttled for it.
links: [golang/go#76390]
matrix:
  go: ["1.25"]
cases:
  - name: 1-cpu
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
table: [host.node, host.cgroup, go_version, num_cpu, gomaxprocs, {heading: Misses its limit, value: gomaxprocs > 2}]
