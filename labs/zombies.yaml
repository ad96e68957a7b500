version: 1
name: zombies
title: Without an init process, zombies use up a container's limit on processes
about: >-
  A process whose parent has ended becomes a child of PID 1. When it exits, it stays a zombie until
  PID 1 waits for it, and most programs never do. A zombie uses no CPU, but it counts against
  pids-limit, so in the end no fork succeeds. docker run --init puts a process that waits for them
  in front of the program, as cgrouplab's agent does.
links: [moby/moby#47583]
defaults:
  workload: forker
  args: [-orphans, -max=200, -hold=5m]
  limits: {pids-limit: 64}
  timeout: 2m
  steps:
    - wait: reported.forks > 0
cases:
  - name: with-init
    label: With an init process
    expect: [reported.forks == 200, pids_denied == 0, pids < 32]
  - name: without-init
    label: Without an init process
    init: false
    expect: [reported.forks < 64, pids_denied >= 1, pids >= 62]
table:
  - {label: "Forks that worked, of 200", value: reported.forks}
  - {label: Processes and threads at the end, value: pids}
  - {value: pids_max, pin: true}
chart: {type: bars, values: [pids], limit: pids_max, labels: [reported.forks], highlight: [without-init]}
