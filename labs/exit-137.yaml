version: 1
name: exit-137
title: A container that is stopped by force looks like one that ran out of memory
about: >-
  docker stop sends SIGTERM, waits, and then sends SIGKILL. A program that ignores
  the first gets the same exit code as a victim of the OOM killer, since 137 only
  means 128 plus the number of SIGKILL. The engine's flag is meant to tell them
  apart, but podman before 5.0 never sets it and Docker misses one now and then.
  The count in the cgroup is always right.
links: [containers/podman#21749, hashicorp/nomad#12735]
defaults:
  workload: memhog
  limits: {memory: 32m, memory-swap: 32m}
  repeat: 5
  expect:
    - exit_code == 137
cases:
  - name: out-of-memory
    args: [-max=64MiB, -every=10ms]
    expect: [outcome == "oom-killed", oom_kills >= 1]
  - name: stopped-by-force
    args: [-max=1MiB, -hold=5m, -ignore-term]
    limits: {stop-timeout: 500ms}
    steps:
      - wait: allocated > 0
      - {stop: app, expect: [elapsed_ms >= 500]}
    expect: [outcome == "killed", oom_kills == 0, not engine_oom_killed]
table: [exit_code, outcome, oom_kills, engine_oom_killed]
