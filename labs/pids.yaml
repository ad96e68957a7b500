version: 1
name: pids
title: podman stops a container at 2048 processes unless told otherwise; Docker does not
about: >-
  The pids controller counts processes and threads together, and at its limit a fork fails
  with "resource temporarily unavailable". Docker sets no limit by default, and podman
  sets 2048. So a program with many threads can work under one engine and fail under the
  other with the same flags. --pids-limit=-1 lifts it.
links: [containers/podman#11782]
defaults:
  workload: forker
  args: [-max=2100]
  timeout: 3m
  expect:
    - outcome == "completed"
cases:
  - name: unset
    expect:
      # The program's own threads and the agent's take the rest.
      - {check: pids_max == 2048 && reported.forks > 2000 && reported.forks < 2048 && pids_denied >= 1, when: host.engine == "podman"}
      - {check: reported.forks == 2100 && pids_denied == 0, when: host.engine == "docker"}
  - name: limit-32
    limits: {pids-limit: 32}
    expect: [pids_max == 32, reported.forks < 32, pids_denied >= 1]
  - name: limit-lifted
    limits: {pids-limit: -1}
    expect: [reported.forks == 2100, pids_denied == 0]
table: [pids_max, {heading: Forks of 2100, value: reported.forks}, pids_denied]
