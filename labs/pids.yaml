version: 1
name: pids
title: By default podman allows 2048 processes, and Docker has a limit only under the systemd driver
about: >-
  The pids controller counts processes and threads together. At its limit, a fork fails with
  "resource temporarily unavailable". A program with many threads can therefore work under Docker
  and fail under podman with the same flags. Docker sets no limit itself. Under the systemd driver,
  its containers get systemd's DefaultTasksMax, which grows with the host's memory.
links: [containers/podman#11782, moby/moby#45188]
defaults:
  workload: forker
  args: [-max=2100]
  timeout: 3m
  expect:
    - outcome == "completed"
cases:
  - name: unset
    label: No flag
    expect:
      # The program's own threads and the agent's take the rest.
      - {check: pids_max == 2048 && reported.forks > 2000 && reported.forks < 2048 && pids_denied >= 1, when: host.engine == "podman"}
      - {check: reported.forks == 2100 && pids_denied == 0, when: host.engine == "docker"}
      - {check: pids_max == unlimited, when: host.engine == "docker" && host.driver == "cgroupfs"}
      - {check: pids_max != unlimited, when: host.engine == "docker" && host.driver == "systemd"}
  - name: limit-32
    label: "--pids-limit=32"
    limits: {pids-limit: 32}
    expect: [pids_max == 32, reported.forks < 32, pids_denied >= 1]
  - name: limit-lifted
    label: "--pids-limit=-1"
    limits: {pids-limit: -1}
    expect: [reported.forks == 2100, pids_denied == 0]
table: [host.driver, pids_max, {label: "Forks that worked, of 2100", value: reported.forks}]
chart: {type: grid, values: [pids_max, reported.forks], highlight: [unset]}
