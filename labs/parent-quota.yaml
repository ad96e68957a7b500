version: 1
name: parent-quota
title: Go 1.25 and 1.26 do not see a CPU limit on a parent cgroup
about: >-
  A quota on a parent cgroup limits everything under it, as a pod-level limit or a systemd slice
  does. Go 1.25 and 1.26 read only their own cgroup. They find no quota there, and run a thread for
  every CPU. The kernel still throttles them, but counts that on the parent, so the container's own
  throttling metrics stay at zero. The limit here is 2 CPUs.
links: [golang/go#81180]
defaults:
  workload: cpuspin
  needs: {min_cpus: 4}
  # Go 1.25 would miss even its own quota on v1 in the host's namespace.
  limits: {cgroupns: private}
matrix:
  go: ["1.26"]
cases:
  - name: on-the-container
    label: Limit of 2 CPUs on the container
    limits: {cpus: 2}
    expect:
      - 'gomaxprocs == (go_at_least("1.25") ? 2 : num_cpu)'
  - name: on-the-parent
    label: Limit of 2 CPUs on its parent
    matrix: {go: ["1.25", "1.26"]}
    parents: {team: {cpus: 2}}
    limits: {cgroup-parent: team}
    expect:
      - cpu_quota_us == unlimited && team.cpu_quota_us == 200000
      - cpu_ms < 2.3 * duration_ms
      - team.nr_throttled >= 10
      - nr_throttled == 0
      - check: gomaxprocs == 2
        known_bug: {issue: golang/go#81180, instead: gomaxprocs == num_cpu}
table:
  - go_version
  - gomaxprocs
  - {label: CPUs used, value: cpu_ms / duration_ms}
  - {label: Container's throttled periods, value: nr_throttled}
  - {label: Parent's throttled periods, value: team.nr_throttled}
chart: {type: bars, values: [gomaxprocs], labels: [CPUs used], highlight: [on-the-parent]}
