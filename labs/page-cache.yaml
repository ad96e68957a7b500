version: 1
name: page-cache
title: Files count against a memory limit, but only those in a tmpfs kill
about: >-
  Pages of files are charged to the container that touches them first. The kernel can
  drop those of a file on disk, so writing past the limit only makes it work. Those
  of a tmpfs have nowhere to go without swap. A file that is read a second time moves
  to the active list, which Kubernetes counts as working set: it grows although the
  program has allocated nothing.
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
    args: [-file=/tmp/file, -max=30MiB, -hold=5m]
    steps:
      - wait: reported.flushed == 1
      - {exec: {app: [/memhog, -read=/tmp/file]}, name: once}
      - {exec: {app: [/memhog, -read=/tmp/file]}, name: twice}
    expect:
      - once.inactive_file > 25*MiB
      - twice.active_file - once.active_file > 25*MiB
      - twice.working_set - once.working_set > 25*MiB
      - abs(twice.memory_anon - once.memory_anon) < 4*MiB
table:
  - {heading: Wrote, value: allocated}
  - outcome
  - memory_peak
  - {heading: Working set after one read, value: once.working_set}
  - {heading: After two, value: twice.working_set}
