version: 1
name: kernel-memory
title: Looking up missing files raises the working set, but gets nothing killed
about: >-
  The kernel remembers each name that it failed to find, and charges that memory to the container.
  It is neither anonymous memory nor page cache, but it counts as working set, so a dashboard shows
  what looks like a leak. The kernel reclaims it when the container reaches its limit.
links: [docker/cli#3171, google/cadvisor#3081]
defaults:
  workload: memhog
  args: [-lookups=200000, -hold=3s]
  limits: {memory: 128m, memory-swap: 128m}
  timeout: 5m
  expect:
    - outcome == "completed" && oom_kills == 0
    - memory_anon < 16*MiB
cases:
  - name: 1000-lookups
    label: "1,000 missing files"
    args: [-lookups=1000, -hold=3s]
    expect: [memory_kernel < 8*MiB, working_set < 20*MiB]
  - name: 200000-lookups
    label: "200,000 missing files"
    expect:
      # An entry takes at least 192 bytes.
      - memory_kernel > 200000 * 192
      - working_set > memory_kernel
      - {check: slab_reclaimable > 0.8 * memory_kernel, when: host.cgroup == "v2"}
  - name: 200000-lookups, low limit
    label: "200,000 missing files, under a low limit"
    limits: {memory: 32m, memory-swap: 32m}
    expect: [reported.lookups == 200000, memory_peak > 30*MiB, memory_kernel < 32*MiB]
table: [memory_max, working_set, memory_kernel, {value: outcome, pin: true}]
chart: {type: time, cases: [200000-lookups, "200000-lookups, low limit"], labels: [outcome], highlight: [200000-lookups]}
