version: 1
name: live-gomaxprocs
title: Go 1.26 follows a CPU limit that changes, unless GOMAXPROCS is set
about: >-
  From 1.25, the Go runtime reads its CPU quota again about once a second. A container that is
  resized in place therefore gets more threads without a restart. Many manifests set the GOMAXPROCS
  variable to work around older versions, and that turns the feature off: the program keeps its
  number of threads, and leaves the new CPU unused.
links: ["https://go.dev/doc/go1.25"]
defaults:
  workload: cpuspin
  args: [-threads=1, -for=5m]
  go: "1.26"
  needs: {min_cpus: 4}
  limits: {cpus: 2, cgroupns: private}
  timeout: 2m
  expect:
    - cpu_quota_us == 300000
cases:
  - name: unset
    label: GOMAXPROCS is not set
    steps:
      - {wait: gomaxprocs == 2, name: before}
      - update: {app: {cpus: 3}}
      - {wait: gomaxprocs == 3, timeout: 10s}
  - name: GOMAXPROCS=2
    label: GOMAXPROCS=2 is set
    env: {GOMAXPROCS: "2"}
    steps:
      - {wait: gomaxprocs == 2, name: before}
      - update: {app: {cpus: 3}}
      - {hold: gomaxprocs == 2, for: 3s}
table:
  - go_version
  - {label: GOMAXPROCS under 2 CPUs, value: before.gomaxprocs, pin: true}
  - {label: After a change to 3 CPUs, value: gomaxprocs}
chart: {type: bars, values: [before.gomaxprocs, gomaxprocs], highlight: [unset]}
