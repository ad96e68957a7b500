version: 1
name: gomaxprocs
title: Go 1.25 follows a CPU limit, except on cgroup v1 in the host's namespace
about: >-
  Up to 1.24, Go sets GOMAXPROCS to the number of the host's CPUs, whatever the limit. From 1.25 it
  uses the limit, rounded up and never below 2. But Go 1.25 looks for its cgroup at the wrong path
  when only a subtree is mounted, which is what Docker and podman do by default on cgroup v1. It
  then uses all the CPUs, with no warning. Go 1.26 and 1.27 find the limit. An older go line in
  go.mod turns the whole feature off.
links: [golang/go#76390]
defaults:
  workload: cpuspin
  args: [-for=0s]
  # With two CPUs, Go's floor of 2 would hide every difference.
  needs: {min_cpus: 4}
  limits: {cpus: 1, cgroupns: private}
matrix:
  go: ["1.26"]
  needs.engine: [docker, podman]
  needs.cgroup: [v1, v2]
cases:
  - name: 1-cpu
    label: Limit of 1 CPU
    matrix:
      go: ["1.24", "1.25", "1.26", "1.27"]
      limits.cgroupns: [host, private]
    expect:
      - cpu_quota_us == 100000
      - check: gomaxprocs == num_cpu
        when: not go_at_least("1.25")
      - check: gomaxprocs == 2
        when: go_at_least("1.25")
        known_bug:
          issue: golang/go#76390
          when: '!go_at_least("1.26") && host.cgroup == "v1" && cgroupns == "host"'
          instead: gomaxprocs == num_cpu
      # The cause: Go 1.25 takes the root of the mount to be /.
      - check: mount_root != "/" && cgroup_line endsWith mount_root
        when: host.cgroup == "v1" && cgroupns == "host"
      - check: mount_root == "/"
        when: host.cgroup == "v2" || cgroupns == "private"
  - name: no-limit
    label: No limit
    limits: {cpus: null}
    expect: [gomaxprocs == num_cpu, num_cpu >= 4]
  - name: 0.5-cpus
    label: Limit of 0.5 CPUs
    limits: {cpus: 0.5}
    expect:
      - 'gomaxprocs == (go_at_least("1.25") ? 2 : num_cpu)'
  - name: 2.1-cpus
    label: Limit of 2.1 CPUs
    limits: {cpus: 2.1}
    expect:
      - 'gomaxprocs == (go_at_least("1.25") ? 3 : num_cpu)'
  - name: 1000-cpus
    label: Limit of 1000 CPUs
    # Docker refuses --cpus above the host's count, but not a quota.
    limits: {cpus: null, cpu-period: 100000, cpu-quota: 100000000}
    expect: [cpu_quota_us == 100000000, gomaxprocs == num_cpu]
  - name: 1-cpu, go 1.24 in go.mod
    label: Limit of 1 CPU, go 1.24 in go.mod
    go-mod: "1.24"
    expect: [cpu_quota_us == 100000, gomaxprocs == num_cpu]
  - name: 1-cpu, GOMAXPROCS=3
    label: Limit of 1 CPU, GOMAXPROCS=3
    env: {GOMAXPROCS: "3"}
    expect: [cpu_quota_us == 100000, gomaxprocs == 3]
  - name: 1-cpu, containermaxprocs=0
    label: Limit of 1 CPU, GODEBUG=containermaxprocs=0
    env: {GODEBUG: containermaxprocs=0}
    expect: [cpu_quota_us == 100000, gomaxprocs == num_cpu]
  - name: cpuset of 1
    label: Limit of 3 CPUs, cpuset of 1
    limits: {cpus: 3, cpuset-cpus: "0"}
    expect: [num_cpu == 1, gomaxprocs == 1]
table: [go_version, host.cgroup, cgroupns, {label: CPUs available, value: num_cpu}, gomaxprocs]
chart: {type: bars, values: [gomaxprocs], labels: [CPUs available], cases: [1-cpu]}
