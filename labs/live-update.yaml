version: 1
name: live-update
title: Lowering a memory limit below current use fails on cgroup v1, and kills the container on v2
about: >-
  When a new limit is below what a container uses, the kernel first tries to reclaim the difference.
  If it cannot, cgroup v1 returns an error and keeps the old limit. cgroup v2 accepts the new limit
  and runs the OOM killer until the container fits. The same docker update is therefore harmless on
  one host and causes an outage on another.
links: [opencontainers/runc#3509]
defaults:
  workload: memhog
  args: [-max=60MiB, -every=10ms, -hold=5m]
  limits: {memory: 128m, memory-swap: 128m}
cases:
  - name: still-above-use
    label: Limit lowered to 96 MiB, with 60 in use
    steps:
      - wait: allocated == 60*MiB
      - {update: {app: {memory: 96m, memory-swap: 96m}}, name: shrink}
      - {hold: running, for: 500ms}
    expect: [memory_max == 96*MiB, oom_kills == 0]
  - name: below-use
    label: Limit lowered to 32 MiB, with 60 in use
    # The kernel may kill the agent too. A parent cgroup outlives the container, and on v2 it counts the kills.
    parents: {outside: {}}
    limits: {cgroup-parent: outside}
    steps:
      - wait: allocated == 60*MiB
      - update: {app: {memory: 32m, memory-swap: 32m}}
        name: shrink
        expect:
          - {check: not ok, when: host.cgroup == "v1"}
          # The engine may report a failure because the container died during the update.
          - {check: ok || not running, when: host.cgroup == "v2"}
      - {wait: running == (host.cgroup == "v1"), timeout: 20s}
    expect:
      - {check: memory_max == 128*MiB && oom_kills == 0, when: host.cgroup == "v1"}
      - {check: exit_code == 137 && outside.oom_kills >= 1, when: host.cgroup == "v2"}
table:
  - {label: Update accepted, value: shrink.ok}
  - {label: Still running, value: running}
  - exit_code
chart: {type: grid, highlight: [below-use]}
