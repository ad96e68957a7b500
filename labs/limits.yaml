version: 1
name: limits
title: What docker run's flags become in the cgroup
about: >-
  Each flag ends up as a number in a cgroup file, but not always the number that you gave. Memory is
  rounded down to a whole page. A memory limit allows the same amount of swap unless you say
  otherwise. On cgroup v2, shares become a weight by a formula that depends on the runtime. podman
  adds a limit on processes, and accepts some values that Docker refuses. On cgroup v1, Linux 7.3
  accepts a memory reservation and then ignores it.
defaults:
  workload: catcg
cases:
  - name: no-limits
    label: No flags
    expect:
      - memory_max == unlimited
      - swap_max == unlimited
      - cpu_quota_us == unlimited
      - {check: cpu_shares == 1024, when: host.cgroup == "v1"}
      - {check: cpu_weight == 100, when: host.cgroup == "v2"}
      - {check: pids_max == 2048, when: host.engine == "podman"}
      # systemd may give a scope its own TasksMax.
      - {check: pids_max == unlimited, when: host.engine == "docker" && host.driver == "cgroupfs"}
      - {check: cgroupns == "host", when: host.cgroup == "v1"}
      - {check: cgroupns == "private", when: host.cgroup == "v2"}
  - name: 512m-1-cpu-512-shares
    label: "--memory=512m --cpus=1 --cpu-shares=512"
    limits: {memory: 512m, cpus: 1, cpu-shares: 512}
    expect:
      - memory_max == 536870912
      - cpu_quota_us == 100000
      - cpu_period_us == 100000
      - stdout contains "536870912"
      - {check: cpu_shares == 512, when: host.cgroup == "v1"}
      - {check: cpu_weight == 20, when: &linear 'host.cgroup == "v2" && !runtime_at_least("runc", "1.3.2") && !runtime_at_least("crun", "1.23")'}
      - {check: cpu_weight == 59, when: &quadratic 'host.cgroup == "v2" && (runtime_at_least("runc", "1.3.2") || runtime_at_least("crun", "1.23"))'}
      - {check: cpu_weight == weight_of(512), when: host.cgroup == "v2"}
  - name: 64m-0.1-cpu-25-shares
    label: "--memory=64m --cpus=0.1 --cpu-shares=25"
    limits: {memory: 64m, cpus: 0.1, cpu-shares: 25}
    expect:
      - memory_max == 67108864
      - cpu_quota_us == 10000
      - {check: cpu_shares == 25, when: host.cgroup == "v1"}
      - {check: cpu_weight == 1, when: *linear}
      - {check: cpu_weight == 6, when: *quadratic}
  - name: 100000000-bytes
    label: "--memory=100000000"
    limits: {memory: 100000000}
    expect:
      - {check: memory_max == 99999744, when: host.arch == "amd64"}
      - memory_max <= 100000000 && memory_max > 100000000 - 64*KiB
  - name: swap-left-unset
    label: "--memory=64m"
    limits: {memory: 64m}
    expect: [swap_max == 64*MiB]
  - name: swap-off
    label: "--memory=64m --memory-swap=64m"
    limits: {memory: 64m, memory-swap: 64m}
    expect: [swap_max == 0]
  - name: swap-unlimited
    label: "--memory=64m --memory-swap=-1"
    limits: {memory: 64m, memory-swap: -1}
    expect: [memory_max == 64*MiB, swap_max == unlimited]
  - name: reservation
    label: "--memory=128m --memory-reservation=32m"
    limits: {memory: 128m, memory-reservation: 32m}
    expect:
      - memory_max == 128*MiB
      - {check: memory_reservation == 32*MiB, when: host.cgroup == "v2" || !kernel_at_least("7.3")}
      # On v1, Linux 7.3 accepts a write to memory.soft_limit_in_bytes and drops it.
      - {check: memory_reservation == unlimited, when: host.cgroup == "v1" && kernel_at_least("7.3")}
  - name: period-and-quota
    label: "--cpu-period=50000 --cpu-quota=25000"
    limits: {cpu-period: 50000, cpu-quota: 25000}
    expect: [cpu_quota_us == 25000, cpu_period_us == 50000]
  - name: 0.29-cpus
    label: "--cpus=0.29"
    limits: {cpus: 0.29}
    expect:
      - {check: cpu_quota_us == 29000, when: host.engine == "docker"}
      # podman multiplies floats and cuts the product; systemd rounds up to 1% of a CPU.
      - {check: cpu_quota_us == 28999, when: host.engine == "podman" && host.driver == "cgroupfs"}
      - {check: "cpu_quota_us in [28999, 29000]", when: host.engine == "podman" && host.driver == "systemd"}
  - name: cpuset
    label: "--cpuset-cpus=0"
    limits: {cpuset-cpus: "0"}
    expect: [cpuset_cpus == "0", num_cpu == 1]
  - name: 100-pids
    label: "--pids-limit=100"
    limits: {pids-limit: 100}
    expect: [pids_max == 100]
  - name: under-6m
    label: "--memory-reservation=4m"
    # --memory has the same minimum, but under podman a limit so low kills the runtime in some runs and not in others.
    limits: {memory-reservation: 4m}
    expect:
      - {check: outcome == "refused" && refusal contains "6MB", when: host.engine == "docker"}
      - {check: outcome == "completed", when: host.engine == "podman"}
      - check: memory_reservation == 4*MiB
        when: host.engine == "podman" && (host.cgroup == "v2" || !kernel_at_least("7.3"))
  - name: cpus-with-quota
    label: "--cpus=1 --cpu-quota=50000"
    limits: {cpus: 1, cpu-quota: 50000}
    expect: [outcome == "refused", lower(refusal) contains "quota"]
tables:
  - title: Memory and swap
    cases: [no-limits, 512m-1-cpu-512-shares, 100000000-bytes, swap-left-unset, swap-off, swap-unlimited]
    columns: [memory_max, swap_max]
  - title: Memory reservation
    cases: [no-limits, reservation]
    columns: [memory_reservation]
  - title: CPU quota
    cases: [no-limits, 512m-1-cpu-512-shares, 64m-0.1-cpu-25-shares, period-and-quota, 0.29-cpus]
    columns: [cpu_quota_us, cpu_period_us]
  - title: CPU shares
    cases: [no-limits, 512m-1-cpu-512-shares, 64m-0.1-cpu-25-shares]
    columns: [{label: Shares (v1), value: cpu_shares}, {label: Weight (v2), value: cpu_weight}]
  - title: CPU set
    cases: [cpuset]
    columns: [{label: CPUs allowed, value: cpuset_cpus}, {label: CPUs that the program sees, value: num_cpu}]
  - title: Processes
    cases: [no-limits, 100-pids]
    columns: [{label: "The limit on processes (without a flag, Docker gets systemd's default if there is one)", value: pids_max}]
  - title: Flags that an engine may refuse
    cases: [under-6m, cpus-with-quota]
    columns: [{label: Refused, value: outcome == "refused"}]
chart:
  type: bars
  values: [memory_max, swap_max]
  cases: [100000000-bytes, swap-left-unset, swap-off, swap-unlimited]
  highlight: [swap-left-unset]
