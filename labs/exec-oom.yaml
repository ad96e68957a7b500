version: 1
name: exec-oom
title: A container can exit with 0 and still be marked OOMKilled
about: >-
  A command run with docker exec shares the container's cgroup and its limit. If it takes
  too much, the kernel kills it and the main process carries on. Docker remembers that a
  kill took place, so when the container is later stopped cleanly, it has both exit code 0
  and the OOMKilled flag. Tools that trust the flag then report a crash that never was.
links: [aws/amazon-ecs-agent#2467]
defaults:
  workload: memhog
  args: [-max=1MiB, -hold=5m]
  limits: {memory: 64m, memory-swap: 64m}
  expect:
    - exit_code == 0
cases:
  - name: small-exec
    steps:
      - wait: allocated > 0
      - {exec: {app: [/memhog, -max=20MiB, -every=10ms]}, name: guest}
      - stop: app
    expect: [outcome == "completed", not engine_oom_killed]
  - name: greedy-exec
    steps:
      - wait: allocated > 0
      - {exec: {app: [/memhog, -max=128MiB, -every=10ms]}, name: guest, expect: [not ok, oom_kills >= 1]}
      - {hold: running, for: 500ms}
      - stop: app
    expect:
      - outcome == "child-oom-killed"
      - {check: engine_oom_killed, when: host.engine == "docker"}
table: [{heading: The exec succeeded, value: guest.ok}, outcome, exit_code, oom_kills, engine_oom_killed]
