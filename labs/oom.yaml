version: 1
name: oom
title: Exit code 137 does not tell you that memory ran out; the kernel's count does
about: >-
  When a cgroup cannot get under its memory limit, the kernel kills one of its
  processes with SIGKILL. If that is the container's main process, the exit code
  is 137, but any program may exit with 137. If it is a child, the container can
  end with 0. The engine's flag is a second-hand report that some versions lose,
  so it is shown here and not relied on.
defaults:
  workload: memhog
  limits: {memory: 64m, memory-swap: 64m}
  expect:
    - memory_max == 64*MiB
cases:
  - name: over-limit
    args: [-max=128MiB]
    expect:
      - outcome == "oom-killed"
      - exit_code == 137
      - oom_kills >= 1
      # The runtime's and the agent's own memory decide if the sixth step fits.
      - allocated in [50*MiB, 60*MiB]
  - name: under-limit
    args: [-max=40MiB]
    expect:
      - outcome == "completed"
      - oom_kills == 0
      - allocated == 40*MiB
      - memory_peak >= 40*MiB
  - name: exits-137-itself
    args: [-max=10MiB, -exit=137]
    expect:
      - outcome == "failed"
      - exit_code == 137
      - oom_kills == 0
      - not engine_oom_killed
  - name: child-over-limit
    args: [-max=128MiB, -child]
    expect:
      - outcome == "child-oom-killed"
      - exit_code == 0
      - oom_kills >= 1
table:
  - {heading: Got to, value: allocated}
  - outcome
  - {heading: Exit, value: exit_code}
  - {heading: Kernel's kills, value: oom_kills}
  - {heading: Engine's flag, value: engine_oom_killed}
  - memory_max
