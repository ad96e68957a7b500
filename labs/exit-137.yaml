version: 1
name: exit-137
title: A container that is stopped by force has the same exit code as one that ran out of memory
about: >-
  docker stop sends SIGTERM, waits, and then sends SIGKILL. A program that ignores SIGTERM therefore
  exits with 137, just as it would after an OOM kill: 137 only means 128 plus the number of SIGKILL.
  The engine's OOM flag should tell the two apart, but podman before 5.0 never sets it, and Docker
  sometimes misses a kill. The count in the cgroup is reliable.
links: [containers/podman#21749, hashicorp/nomad#12735]
defaults:
  workload: memhog
  limits: {memory: 32m, memory-swap: 32m}
  repeat: 5
  expect:
    - exit_code == 137
cases:
  - name: out-of-memory
    label: Runs out of memory
    args: [-max=64MiB, -every=10ms]
    expect: [outcome == "oom-killed", oom_kills >= 1]
  - name: stopped-by-force
    label: Ignores docker stop
    args: [-max=1MiB, -hold=5m, -ignore-term]
    limits: {stop-timeout: 500ms}
    steps:
      - wait: allocated > 0
      - {stop: app, expect: [elapsed_ms >= 500]}
    expect: [outcome == "killed", oom_kills == 0, not engine_oom_killed]
table: [{value: exit_code, pin: true}, outcome, oom_kills, engine_oom_killed]
chart: {type: grid, values: [exit_code, oom_kills, engine_oom_killed], highlight: [stopped-by-force]}
