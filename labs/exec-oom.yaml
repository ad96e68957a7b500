version: 1
name: exec-oom
title: A container can exit with 0 and still be marked OOMKilled
about: >-
  A command that you run with docker exec shares the container's memory limit. If it takes too much,
  the kernel kills that command, and the main process keeps running. Docker remembers the kill. When
  the container later stops cleanly, it has both exit code 0 and the OOMKilled flag, so tools that
  trust the flag report a crash that did not happen.
links: [aws/amazon-ecs-agent#2467]
defaults:
  workload: memhog
  args: [-max=1MiB, -hold=5m]
  limits: {memory: 64m, memory-swap: 64m}
  expect:
    - exit_code == 0
cases:
  - name: small-exec
    label: An exec that fits the memory limit
    steps:
      - wait: allocated > 0
      - {exec: {app: [/memhog, -max=20MiB, -every=10ms]}, name: guest}
      - stop: app
    expect: [outcome == "completed", not engine_oom_killed]
  - name: greedy-exec
    label: An exec that does not fit
    steps:
      - wait: allocated > 0
      - {exec: {app: [/memhog, -max=128MiB, -every=10ms]}, name: guest, expect: [not ok, oom_kills >= 1]}
      - {hold: running, for: 500ms}
      - stop: app
    expect:
      - outcome == "child-oom-killed"
      - {check: engine_oom_killed, when: host.engine == "docker"}
table:
  - {label: The exec succeeded, value: guest.ok}
  - {label: Container's exit code, value: exit_code, pin: true}
  - oom_kills
  - engine_oom_killed
chart: {type: grid, values: [exit_code, oom_kills, engine_oom_killed], highlight: [greedy-exec]}
