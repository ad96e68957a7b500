version: 1
name: swap
title: On a host with swap, --memory=64m lets a program reach twice that
about: >-
  Both engines give a container as much swap again as its memory limit, unless
  --memory-swap says otherwise. So a limit that kills at 64 MiB on a server without
  swap, or under Kubernetes, lets the same program get to nearly 128 MiB on a laptop.
  To turn swap off, set --memory-swap to the same value as --memory.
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
    expect: [swap_max == 64*MiB, allocated >= 100*MiB, allocated <= 120*MiB]
  - name: memory-and-swap
    limits: {memory-swap: 64m}
    expect: [swap_max == 0, allocated <= 60*MiB]
table: [memory_max, swap_max, {heading: Got to, value: allocated}, outcome]
