version: 1
name: live-update
title: Lowering a memory limit below use is refused on v1, and kills on v2
about: >-
  When a new limit is below what a container uses, the kernel first tries to reclaim the
  difference. If that fails, cgroup v1 returns an error and keeps the old limit. cgroup
  v2 takes the new one and runs the OOM killer until the container fits. The same
  docker update is therefore harmless on one host and an outage on another.
links: [opencontainers/runc#3509]
defaults:
  workload: memhog
  args: [-max=60MiB, -every=10ms, -hold=5m]
  limits: {memory: 128m, memory-swap: 128m}
cases:
  - name: still-above-use
    steps:
      - wait: allocated == 60*MiB
      - {update: {app: {memory: 96m, memory-swap: 96m}}, name: shrink}
      - {hold: running, for: 500ms}
    expect: [memory_max == 96*MiB, oom_kills == 0]
  - name: below-use
    # The kernel goes on killing until the container fits, and may take the agent
    # too. A parent outlives them both, and on v2 it counts their deaths.
    parents: {outside: {}}
    limits: {cgroup-parent: outside}
    steps:
      - wait: allocated == 60*MiB
      - update: {app: {memory: 32m, memory-swap: 32m}}
        name: shrink
        expect:
          - {check: not ok, when: host.cgroup == "v1"}
          # The engine may trip over the container's death, and report that as a failure.
          - {check: ok || not running, when: host.cgroup == "v2"}
      - {wait: running == (host.cgroup == "v1"), timeout: 20s}
    expect:
      - {check: memory_max == 128*MiB && oom_kills == 0, when: host.cgroup == "v1"}
      - {check: exit_code == 137 && outside.oom_kills >= 1, when: host.cgroup == "v2"}
table: [{heading: Accepted, value: shrink.ok}, {heading: Limit afterwards, value: memory_max}, {heading: Still running, value: running}, exit_code]
