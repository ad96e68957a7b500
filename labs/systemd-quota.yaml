version: 1
name: systemd-quota
title: Under the systemd driver, changing the memory limit can change the CPU quota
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
    needs: {driver: cgroupfs}
    expect: [quota.cpu_quota_us == 123456, memory.cpu_quota_us == 123456]
  - name: systemd
    expect:
      - 'quota.cpu_quota_us == (runtime_at_least("1.3.2") ? 124000 : 123456)'
      - memory.cpu_quota_us == 124000
  - name: systemd, new runtime
    needs: {runtime: runc>=1.3.2}
    expect: [quota.cpu_quota_us == 124000, memory.cpu_quota_us == 124000]
table:
  - host.runtime_version
  - {heading: Quota after setting it to 123456 µs, value: quota.cpu_quota_us}
  - {heading: Quota after setting the memory limit, value: memory.cpu_quota_us}
chart: {type: grid}
