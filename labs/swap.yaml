version: 1
name: swap
title: On a host with swap, --memory=64m lets a program use almost twice that
about: >-
  Both engines allow a container as much swap as its memory limit, unless --memory-swap says
  otherwise. A limit that kills a program at 64 MiB on a server without swap, or under Kubernetes,
  lets it reach nearly 128 MiB on a laptop. To turn swap off, set --memory-swap to the same value as
  --memory.
links: [docker/docs#9340]
defaults:
  workload: memhog
  args: [-max=256MiB]
  needs: {swap: true}
  limits: {memory: 64m}
  expect:
    - outcome == "oom-killed"
cases:
  - name: memory-alone
    label: "--memory=64m"
    expect: [swap_max == 64*MiB, allocated >= 100*MiB, allocated <= 120*MiB]
  - name: memory-and-swap
    label: "--memory=64m --memory-swap=64m"
    limits: {memory-swap: 64m}
    expect: [swap_max == 0, allocated <= 60*MiB]
table:
  - {value: memory_max, pin: true}
  - swap_max
  - {label: "Allocated before the OOM kill, in steps of 10 MiB", value: allocated}
  - outcome
chart: {type: bars, values: [allocated], limit: memory_max, labels: [swap_max], highlight: [memory-alone]}
