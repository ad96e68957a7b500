version: 1
name: disk-limit
title: On cgroup v1 a limit on disk writes misses ordinary buffered writes, and on v2 it does not
about: >-
  An ordinary write goes to the page cache, and a kernel thread takes it to the disk later. cgroup v1
  does not charge that to the container, so device-write-bps does not slow it. It slows only what
  the program sends to the disk itself, with direct I/O or fsync. cgroup v2 charges all three to the
  container. Each case here writes 24 MiB, and waits until that is on the disk.
links: [docker/cli#5321, moby/moby#28013]
defaults:
  workload: memhog
  args: [-file=/tmp/file, -max=24MiB, -step=24MiB, -write=direct]
  limits: {device-write-bps: 4mb}
  needs: {alone: true}
  timeout: 2m
cases:
  - name: no-limit
    label: Direct writes, no limit
    limits: {device-write-bps: null}
    expect: [io_write_bps_max == unlimited, &fast reported.write_ms < 3000]
  - name: direct
    label: Direct writes
    expect:
      - io_write_bps_max == 4*MiB
      # 24 MiB at 4 MiB a second take 6 s.
      - &slow reported.write_ms > 5000
      - io_write_bytes >= 24*MiB
  - name: fsync
    label: Writes with fsync
    args: [-file=/tmp/file, -max=24MiB, -step=24MiB, -write=synced]
    expect: [*slow]
  - name: buffered
    label: Buffered writes
    args: [-file=/tmp/file, -max=24MiB, -step=24MiB, -write=flushed]
    expect:
      - io_write_bps_max == 4*MiB
      - {check: *fast, when: host.cgroup == "v1"}
      - {check: *slow, when: host.cgroup == "v2"}
table: [io_write_bps_max, {label: Time to write 24 MiB, value: reported.write_ms, unit: ms}]
chart: {type: bars, values: [Time to write 24 MiB], labels: [io_write_bps_max], highlight: [buffered]}
