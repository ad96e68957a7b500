version: 1
name: oom
title: Exit code 137 does not prove that memory ran out, but the kernel's count of OOM kills does
about: >-
  When a container cannot stay under its memory limit, the kernel kills one of its processes with
  SIGKILL. If that is the main process, the exit code is 137. But any program can exit with 137 by
  itself, and if the kernel kills a child process, the container can exit with 0. Engines
  sometimes lose their own OOM flag, so this lab does not rely on that.
defaults:
  workload: memhog
  limits: {memory: 64m, memory-swap: 64m}
  expect:
    - memory_max == 64*MiB
cases:
  - name: over-limit
    label: Goes over its memory limit
    args: [-max=128MiB]
    expect:
      - outcome == "oom-killed"
      - exit_code == 137
      - oom_kills >= 1
      # The runtime's and the agent's own memory decide if the sixth step fits.
      - allocated in [50*MiB, 60*MiB]
  - name: under-limit
    label: Stays under the limit
    args: [-max=40MiB]
    expect:
      - outcome == "completed"
      - oom_kills == 0
      - allocated == 40*MiB
      - memory_peak >= 40*MiB
  - name: exits-137-itself
    label: Exits with 137 by itself
    args: [-max=10MiB, -exit=137]
    expect:
      - outcome == "failed"
      - exit_code == 137
      - oom_kills == 0
      - not engine_oom_killed
  - name: child-over-limit
    label: Its child goes over the limit
    args: [-max=128MiB, -child]
    expect:
      - outcome == "child-oom-killed"
      - exit_code == 0
      - oom_kills >= 1
table: [allocated, outcome, exit_code, oom_kills, memory_max]
chart: {type: grid, values: [allocated, exit_code, oom_kills], highlight: [exits-137-itself, child-over-limit]}
