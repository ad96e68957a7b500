version: 1
name: pids
title: By default podman limits a container to 2048 processes, and Docker sets no limit
about: >-
  The pids controller counts processes and threads together. At its limit, a fork fails with
  "resource temporarily unavailable". A program with many threads can therefore work under Docker
  and fail under podman with the same flags. --pids-limit=-1 removes the limit.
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
chart: {type: bars, values: [reported.forks], limit: pids_max}
