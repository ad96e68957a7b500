version: 1
name: shm
title: By default /dev/shm is full at about 64 MiB, and what you write to it counts against the memory limit
about: >-
  A container gets a /dev/shm of 64 MiB, however high its memory limit is. A program that needs more
  shared memory, such as PostgreSQL, fails with "no space left on device". A larger shm-size cures
  that, but adds no memory. Shared memory is charged to the container, and without swap the kernel
  cannot reclaim it. If shm-size is above the memory limit, the same program is OOM-killed.
links: [docker-library/postgres#416]
defaults:
  workload: memhog
  args: [-file=/dev/shm/file, -max=160MiB, -every=50ms, -hold=1s]
  limits: {memory: 256m, memory-swap: 256m}
  timeout: 2m
cases:
  - name: default-size
    label: The default /dev/shm, which runs out of space
    expect:
      - {check: shm_size == 64*MiB, when: host.engine == "docker"}
      # podman's default is 65536k with a k of 1000.
      - {check: shm_size == 65536000, when: host.engine == "podman"}
      - outcome == "failed" && stderr contains "no space left on device"
      - allocated == 60*MiB && oom_kills == 0
  - name: large-enough
    label: A larger /dev/shm
    limits: {shm-size: 200m}
    expect:
      - shm_size == 200*MiB
      - outcome == "completed" && allocated == 160*MiB
      - shmem > 150*MiB && memory_anon < 20*MiB
      - active_file + inactive_file < 20*MiB
  - name: above-the-memory-limit
    label: A /dev/shm above the memory limit
    limits: {shm-size: 200m, memory: 128m, memory-swap: 128m}
    expect:
      - shm_size == 200*MiB
      - outcome == "oom-killed"
      - allocated > 64*MiB && allocated < 128*MiB
table: [shm_size, memory_max, {label: Written of 160 MiB, value: allocated}, outcome]
chart: {type: grid, highlight: [above-the-memory-limit]}
