version: 1
name: rootless
title: Rootless podman can report a memory limit that the kernel does not enforce
about: >-
  A user who is not root can create cgroups only where systemd has delegated them. Outside a login
  session podman falls back to the cgroupfs manager, which asks for no delegation. The container
  then runs in podman's own cgroup with no limit at all, while podman inspect repeats the limit that
  you asked for. With the systemd manager the limit is enforced.
links: [containers/podman#21575]
defaults:
  workload: memhog
  args: [-max=100MiB, -every=10ms]
  needs: {cgroup: v2, engine: podman, rootless: true, runtime: crun}
  limits: {memory: 64m, memory-swap: 64m}
  expect:
    - engine_memory_max == 64*MiB
cases:
  - name: systemd
    label: With the systemd manager
    needs: {driver: systemd}
    expect: [memory_max == 64*MiB, outcome == "oom-killed"]
  - name: cgroupfs
    label: With the cgroupfs manager
    needs: {driver: cgroupfs}
    expect: [memory_max == unlimited, allocated == 100*MiB, outcome == "completed"]
table:
  - {label: Limit that podman reports, value: engine_memory_max, pin: true}
  - {label: Limit in the kernel, value: memory_max}
  - {label: A program that takes 100 MiB, value: outcome}
chart: {type: grid, highlight: [cgroupfs]}
