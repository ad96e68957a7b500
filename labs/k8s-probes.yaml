version: 1
name: k8s-probes
title: A readiness probe takes a pod out of service, a liveness probe restarts it, and a startup probe holds off that restart
about: >-
  A probe acts when it has failed failureThreshold times in a row. The first failure can come at
  once or a whole period after the fault. With a period of 2 s and a threshold of 3, a probe
  therefore acts after 4 to 6 s. Neither the readiness nor the liveness probe runs until the startup
  probe has passed. If the liveness probe checks a dependency, an outage restarts every replica at
  once, which helps none of them.
defaults:
  cluster: {nodes: 1}
  timeout: 3m
  manifests:
    service: {apiVersion: v1, kind: Service, spec: {selector: &web {app: web}, ports: [{port: 8080}]}}
    web:
      apiVersion: v1
      kind: Pod
      metadata: {labels: *web}
      spec:
        containers:
          - &server
            name: app
            image: health
            startupProbe: {httpGet: {path: /startupz, port: 8080}, periodSeconds: 1, failureThreshold: 60}
            readinessProbe: &readiness {httpGet: {path: /readyz, port: 8080}, periodSeconds: 2, failureThreshold: 3}
            livenessProbe: &liveness {<<: *readiness, httpGet: {path: /livez, port: 8080}}
cases:
  - name: dependency-down
    label: The readiness probe fails
    steps:
      - &up {wait: endpoints("service") == 1 && pod("web").ready}
      # A kubelet can undo the first Ready for a moment, though no probe has failed (kubernetes/kubernetes#103717).
      - wait: pod("web").reported.ready_passed >= 3
        expect: [pod("web").reported.ready_failed == 0]
      - {kubectl: "get pod web -o jsonpath={..timeoutSeconds}", expect: [ok, output == "1 1 1"]}
      - {hold: endpoints("service") == 1, for: 2s}
      - {get: "http://web:8080/outage?on=true", name: fault}
      - {wait: endpoints("service") == 0, name: acted}
      - get: http://web:8080/outage?on=false
      - *up
    expect:
      - pod("web").restarts == 0
      # The change takes a moment to reach the API server.
      - &in_time acted.at_ms - fault.at_ms > 3500 && acted.at_ms - fault.at_ms < 9000
      - acted.pod("web").reported.ready_failed >= 3
  - name: loop-stalled
    label: The liveness probe fails
    steps:
      - *up
      - {get: "http://web:8080/stall?on=true", name: fault}
      - {wait: not pod("web").running, name: acted}
      - wait: pod("web").restarts == 1 && pod("web").ready
    expect:
      - *in_time
      # By the server's own clock, the third failure is the last.
      - acted.pod("web").reported.live_failed == 3
      - acted.pod("web").reported.live_failed_after_ms > 3600 && acted.pod("web").reported.live_failed_after_ms < 6600
  - name: slow-start
    label: A slow start, with a startup probe
    manifests: {web: {spec: {containers: [{<<: *server, args: [-slow-start=8s]}]}}}
    steps:
      - wait: pod("web").ready && pod("web").reported.live_passed > 0
    expect:
      - pod("web").restarts == 0 && pod("web").reported.started_failed >= 3
      - pod("web").reported.live_failed == 0 && pod("web").reported.ready_failed == 0
  - name: slow-start, no startup probe
    label: A slow start, without one
    manifests: {web: {spec: {containers: [{<<: *server, args: [-slow-start=15s], startupProbe: null}]}}}
    steps:
      - {wait: pod("web").restarts == 1, always: not pod("web").ready}
  - name: three replicas, dependency in readiness
    label: A dependency is down, and readiness checks it
    manifests:
      db: &db {apiVersion: v1, kind: Pod, spec: {hostNetwork: true, containers: [{name: app, image: health, args: ["-listen=:9000"]}]}}
      web: &replicas
        apiVersion: apps/v1
        kind: Deployment
        spec:
          containers: null
          replicas: 3
          selector: {matchLabels: *web}
          template:
            metadata: {labels: *web}
            spec:
              containers:
                - &client
                  <<: *server
                  startupProbe: {httpGet: {path: /readyz, port: 8080}, periodSeconds: 2, failureThreshold: 60}
                  env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]
                  args: ["-dependency=http://$(NODE):9000/readyz"]
    steps:
      - &all_up {wait: endpoints("service") == 3}
      - &outage {get: "http://db:9000/outage?on=true"}
      - {wait: endpoints("service") == 0, name: acted}
      - {hold: pods("app=web").restarted == 0, for: 6s}
  - name: three replicas, dependency in liveness
    label: A dependency is down, and liveness checks it
    manifests:
      db: *db
      web:
        <<: *replicas
        spec:
          containers: null
          replicas: 3
          selector: {matchLabels: *web}
          template: {metadata: {labels: *web}, spec: {containers: [{<<: *client, livenessProbe: *readiness}]}}
    steps:
      - *all_up
      - *outage
      - wait: pods("app=web").restarted > 0
      - {wait: pods("app=web").restarted == 3, expect: [elapsed_ms < 6000, pods("app=web").least_ready == 0]}
tables:
  - title: A readiness probe that fails takes pods out of service, and restarts none
    cases: [dependency-down, "three replicas, dependency in readiness"]
    columns:
      - &pods {label: Pods, value: pods("app=web").count}
      - {label: Pods left in service, value: acted.endpoints("service"), pin: true}
      - &restarted {label: Pods restarted, value: pods("app=web").restarted, pin: true}
  - title: A liveness probe that fails restarts them, unless a startup probe holds it back
    cases: [loop-stalled, slow-start, "slow-start, no startup probe", "three replicas, dependency in liveness"]
    columns: [*pods, *restarted]
chart: {type: grid, highlight: [loop-stalled, "slow-start, no startup probe", "three replicas, dependency in liveness"]}
