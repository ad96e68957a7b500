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
    args: [-file=/data/file, -max=100MiB]
    limits: {tmpfs: "/data:size=256m"}
    expect: [outcome == "oom-killed", allocated <= 60*MiB]
  - name: write-to-disk
    args: [-file=/tmp/file, -max=100MiB]
    expect: [outcome == "completed", allocated == 100*MiB, memory_peak > 60*MiB]
  - name: read-twice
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
    needs: {mglru: true}
    args: *small
    steps: *reads
    expect:
      - once.inactive_file > 25*MiB
      - twice.inactive_file > 25*MiB
      - abs(twice.working_set - once.working_set) < 4*MiB
tables:
  - title: Writing a file of 100 MiB
    cases: [write-to-tmpfs, write-to-disk]
    columns: [{heading: Written, value: allocated}, outcome, memory_peak, memory_max]
  - title: Reading a file of 30 MiB
    cases: [read-twice, "read-twice, multi-gen LRU"]
    columns:
      - {heading: Working set after one read, value: once.working_set}
      - {heading: Working set after two reads, value: twice.working_set}
chart: {type: bars, values: [Written], limit: memory_max, labels: [outcome], cases: [write-to-tmpfs, write-to-disk]}
