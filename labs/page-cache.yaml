version: 1
name: page-cache
title: Files count against a memory limit, but only files in a tmpfs cause an OOM kill
about: >-
  The kernel charges a file's pages to the container that touches them first. It can drop the pages
  of a file on disk, so a container can write more than its limit. Without swap it cannot drop the
  pages of a tmpfs. A file that is read a second time moves to the active list, which Kubernetes
  counts as working set. The working set then grows although the program has allocated nothing.
  With the multi-gen LRU, which Ubuntu, Fedora and newer Debian kernels turn on, the file stays
  inactive after the second read, and the working set does not grow.
links: [moby/moby#39004, kubernetes/kubernetes#43916]
defaults:
  workload: memhog
  limits: {memory: 64m, memory-swap: 64m}
  timeout: 2m
cases:
  - name: write-to-tmpfs
    label: A file in a tmpfs
    args: [-file=/data/file, -max=100MiB]
    limits: {tmpfs: "/data:size=256m"}
    expect: [outcome == "oom-killed", allocated <= 60*MiB]
  - name: write-to-disk
    label: A file on disk
    args: [-file=/tmp/file, -max=100MiB]
    expect: [outcome == "completed", allocated == 100*MiB, memory_peak > 60*MiB]
  - name: read-twice
    label: With the classic LRU
    needs: {mglru: false}
    args: &small [-file=/tmp/file, -max=30MiB, -hold=5m]
    steps: &reads
      - wait: reported.flushed == 1
      - {exec: {app: [/memhog, -read=/tmp/file]}, name: once}
      - {exec: {app: [/memhog, -read=/tmp/file]}, name: twice}
    expect:
      - once.inactive_file > 25*MiB
      - twice.active_file - once.active_file > 25*MiB
      - twice.working_set - once.working_set > 25*MiB
      - abs(twice.memory_anon - once.memory_anon) < 4*MiB
  - name: read-twice, multi-gen LRU
    label: With the multi-gen LRU
    needs: {mglru: true}
    args: *small
    steps: *reads
    expect:
      - once.inactive_file > 25*MiB
      - twice.inactive_file > 25*MiB
      - abs(twice.working_set - once.working_set) < 4*MiB
tables:
  - title: Writing 100 MiB
    cases: &writes [write-to-tmpfs, write-to-disk]
    columns: [{label: Written, value: allocated}, {value: memory_peak, pin: true}, {value: memory_max, pin: true}, outcome]
  - title: Reading a file of 30 MiB for the second time
    cases: [read-twice, "read-twice, multi-gen LRU"]
    columns:
      - {label: Growth of the working set, value: round((twice.working_set - once.working_set) / MiB) * MiB, unit: bytes}
chart:
  type: bars
  values: [Written, memory_peak]
  limit: memory_max
  labels: [outcome]
  cases: *writes
  highlight: [write-to-tmpfs]
