version: 1
name: dirty-pages
title: Data that waits for a slow disk fills a container's memory on cgroup v1, and v2 slows the writer first
about: >-
  A written page cannot be reclaimed until it is on the disk. cgroup v1 limits such pages only for
  the whole host, so they fill the container's memory, and the program then stalls in reclaim.
  cgroup v2 limits them for each container, and slows the writer long before that. There are reports
  of OOM kills in this situation on cgroup v1, but Linux 6.1 killed nothing here. Each case writes
  96 MiB to a disk that takes 8 MiB a second.
links: [docker/for-linux#651]
defaults:
  workload: memhog
  limits: {memory: 48m, memory-swap: 48m}
  needs: {slow_disk: true, alone: true, kernel: "6.1"}
  timeout: 3m
  expect:
    - outcome == "completed" && allocated == 96*MiB
matrix:
  needs.cgroup: [v1, v2]
cases:
  - name: synced
    label: Writes with fsync
    args: [-file=/tmp/file, -max=96MiB, -step=4MiB, -every=0s, -write=synced]
    expect: [unwritten_peak < 10*MiB]
  - name: buffered
    label: Buffered writes
    args: [-file=/tmp/file, -max=96MiB, -step=4MiB, -every=0s, -write=buffered]
    expect:
      - {check: unwritten_peak > 24*MiB, when: host.cgroup == "v1"}
      - {check: unwritten_peak < 16*MiB, when: host.cgroup == "v2"}
      # At least 48 MiB have to reach the disk before the last write fits.
      - reported.write_ms > 5000
table:
  - {label: Most data waiting for the disk, value: unwritten_peak, unit: bytes}
  - {label: Time to write 96 MiB, value: reported.write_ms, unit: ms}
  - {value: outcome, pin: true}
  - memory_max
chart: {type: bars, values: [Most data waiting for the disk], limit: memory_max, highlight: [buffered]}
