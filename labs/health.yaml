version: 1
name: health
title: When a dependency is down, readiness should fail and liveness should not
about: >-
  A liveness check should fail only if a restart would help. A restart helps a work loop that is
  stuck, but not a database that is down. This server's liveness check therefore watches only its
  own loop, and its readiness check watches the dependency too. In an outage the server leaves the
  load balancer, keeps running, and comes back by itself. The table shows the HTTP status of each
  check.
defaults:
  workload: health
  limits: {memory: 64m, memory-swap: 64m}
cases:
  - name: healthy
    label: All is well
    steps:
      - &live {get: "http://app:8080/livez", name: live, expect: [status == 200]}
      - &ready {get: "http://app:8080/readyz", name: ready, expect: [status == 200]}
  - name: dependency-down
    label: Its dependency is down
    steps:
      - get: http://app:8080/outage?on=true
      - *live
      - &unready {get: "http://app:8080/readyz", name: ready, expect: [status == 503]}
      - get: http://app:8080/outage?on=false
      - &recovered {get: "http://app:8080/readyz", name: later, expect: [status == 200]}
  - name: loop-stalled
    label: Its work loop is stuck
    steps:
      - get: http://app:8080/stall?on=true
      - &dead {get: "http://app:8080/livez", name: live, expect: [status == 503]}
      - *unready
      - get: http://app:8080/stall?on=false
      - *recovered
  - name: still-starting
    label: It is still starting
    args: [-slow-start=5m]
    steps: [*dead, *unready]
table:
  - {label: Liveness status, value: live.status}
  - {label: Readiness status, value: ready.status}
  - {label: Readiness once the fault is over, value: later.status}
chart: {type: grid, highlight: [dependency-down]}
