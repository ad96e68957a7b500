version: 1
name: rootless
title: Rootless podman can show a memory limit that the kernel does not hold
about: >-
  A user who is not root can only make cgroups where systemd has delegated some. With the
  cgroupfs manager, which podman falls back to outside a login session, it asks for none.
  The container then runs in podman's own cgroup with no limit at all, while inspect
  repeats the one that you asked for. With the systemd manager the limit is real.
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
    needs: {driver: systemd}
    expect: [memory_max == 64*MiB, outcome == "oom-killed"]
  - name: cgroupfs
    needs: {driver: cgroupfs}
    expect: [memory_max == unlimited, allocated == 100*MiB, outcome == "completed"]
table: [engine_memory_max, {heading: Limit in the kernel, value: memory_max}, {heading: Got to, value: allocated}, outcome]
