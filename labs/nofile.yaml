version: 1
name: nofile
title: A high limit on open files can get a program OOM-killed
about: >-
  Some programs, such as HAProxy, allocate a table with an entry for each file that they may open.
  A container inherits that limit from its engine, so it differs between hosts, from a thousand to a
  billion. The same image with the same memory limit then runs on one host and is killed on another.
  The program here takes 8 KiB for each file, so that a limit which any host allows shows the effect.
links: [docker-library/haproxy#194]
defaults:
  workload: memhog
  args: [-per-fd=8KiB, -every=10ms]
  limits: {memory: 64m, memory-swap: 64m}
cases:
  - name: low
    label: A low ulimit
    # Given any ulimit, podman would otherwise set an nproc that some hosts cannot grant.
    limits: {ulimit: ["nofile=512:1024", nproc=4096]}
    expect:
      - nofile == 512 && nofile_hard == 1024
      - outcome == "completed" && allocated == 8*MiB
  - name: high
    label: A high ulimit
    limits: {ulimit: ["nofile=512:16384", nproc=4096]}
    expect: [nofile_hard == 16384, outcome == "oom-killed"]
  - name: the engine's default
    label: The engine's default ulimit
    expect:
      - {check: outcome == "oom-killed", when: nofile_hard >= 8192}
      - {check: outcome == "completed", when: nofile_hard <= 4096}
table: [nofile_hard, {value: memory_max, pin: true}, outcome]
chart: {type: grid, highlight: [high]}
