version: 1
name: health
title: When a dependency is down, readiness should fail and liveness should not
about: >-
  Liveness answers one question: would a restart help? It would for a work loop that
  is stuck, and it would not for a database that is down. So this server's liveness
  watches only its own loop, and its readiness watches the dependency too. In an
  outage it drops out of the load balancer, stays alive, and comes back by itself.
defaults:
  workload: health
  limits: {memory: 64m, memory-swap: 64m}
cases:
  - name: healthy
    steps:
      - &live {get: "http://app:8080/livez", name: live, expect: [status == 200]}
      - &ready {get: "http://app:8080/readyz", name: ready, expect: [status == 200]}
  - name: dependency-down
    steps:
      - get: http://app:8080/outage?on=true
      - *live
      - &unready {get: "http://app:8080/readyz", name: ready, expect: [status == 503]}
      - get: http://app:8080/outage?on=false
      - &recovered {get: "http://app:8080/readyz", name: later, expect: [status == 200]}
  - name: loop-stalled
    steps:
      - get: http://app:8080/stall?on=true
      - &dead {get: "http://app:8080/livez", name: live, expect: [status == 503]}
      - *unready
      - get: http://app:8080/stall?on=false
      - *recovered
  - name: still-starting
    args: [-slow-start=5m]
    steps: [*dead, *unready]
table:
  - {heading: Liveness, value: live.status}
  - {heading: Readiness, value: ready.status}
  - {heading: Readiness after the fault, value: later.status}
