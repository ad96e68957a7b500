version: 1
name: systemd-quota
title: Under the systemd driver with runc before 1.3.2, changing the memory limit changes the CPU quota
about: >-
  systemd stores a quota in whole percent of a CPU, so the runtime gives it a figure that is rounded
  up. runc before 1.3.2 also writes the exact figure to the cgroup itself. That lasts until the next
  update of any limit, when systemd writes all its values again. Newer runc writes the rounded
  figure from the start. The cgroupfs driver does not round.
links: [opencontainers/runc#4622]
defaults:
  workload: memhog
  args: [-max=1MiB, -hold=5m]
  needs: {cgroup: v2, engine: docker, driver: systemd, runtime: runc}
  limits: {cpu-period: 100000, cpu-quota: 100000}
  timeout: 2m
  steps:
    - {update: {app: {cpu-quota: 123456}}, name: quota}
    - {update: {app: {memory: 256m, memory-swap: 256m}}, name: memory}
  expect:
    - memory_max == 256*MiB
cases:
  - name: cgroupfs
    label: The cgroupfs driver
    needs: {driver: cgroupfs}
    expect: [quota.cpu_quota_us == 123456, memory.cpu_quota_us == 123456]
  - name: systemd
    label: The systemd driver
    expect:
      - 'quota.cpu_quota_us == (runtime_at_least("1.3.2") ? 124000 : 123456)'
      - memory.cpu_quota_us == 124000
  - name: systemd, new runtime
    label: The systemd driver, and a newer runc
    needs: {runtime: runc>=1.3.2}
    expect: [quota.cpu_quota_us == 124000, memory.cpu_quota_us == 124000]
table:
  - {label: runc, value: host.runtime_version}
  # A plain number keeps both figures in one unit.
  - {label: "Quota in µs, when set to 123,456", value: round(quota.cpu_quota_us)}
  - {label: After a change of the memory limit, value: round(memory.cpu_quota_us)}
chart: {type: grid, highlight: [systemd]}
