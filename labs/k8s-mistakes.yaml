version: 1
name: k8s-mistakes
title: What common mistakes in a manifest do to a pod
about: >-
  In a Kubernetes quantity, m means a thousandth, so 128m of memory is less than one byte. The API
  server accepts it, and the container never starts. A request above its limit is rejected at once,
  and so is a limit above the maximum of a LimitRange. GOMEMLIMIT has its own units, and Go exits at
  start if you write 48Mi. A GOMEMLIMIT above the memory limit does not prevent an OOM kill. One just
  below the limit can be enough for a Go program alone, but leaves no room for memory that Go does not
  count, which here is a file of 7 MiB in a memory-backed volume. From Kubernetes 1.34 to 1.36, an
  empty resources key on the pod makes it BestEffort, whatever its containers ask for.
links: [kubernetes/kubernetes#135082]
defaults:
  cluster: {nodes: 1}
  timeout: 2m
  steps: [{wait: 'pod("web").phase in ["Succeeded", "Failed"]'}]
cases:
  - name: none
    label: No mistake
    manifests:
      web:
        apiVersion: v1
        kind: Pod
        spec:
          restartPolicy: Never
          containers:
            - &app
              name: app
              image: gcpress
              args: [-garbage=100MiB]
              # GOMEMLIMIT is a soft limit. When the collector has a thread of its own, and a busy host
              # delays that thread, a program that allocates at full speed can pass it by 10 MiB.
              env: [{name: GOMEMLIMIT, value: 48MiB}, &one-thread {name: GOMAXPROCS, value: "1"}]
              resources: {limits: {memory: 64Mi}}
    expect: [pod("web").last_reason == "Completed"]
  - name: 128m-of-memory
    label: A memory limit of 128m, in place of 128Mi
    manifests:
      web: {apiVersion: v1, kind: Pod, spec: {containers: [{<<: *app, resources: {limits: {memory: 128m}}}]}}
    steps:
      - wait: pod("web").conditions.PodReadyToStartContainers == "False"
      - {hold: pod("web").phase == "Pending" && not pod("web").running, for: 8s}
      - {kubectl: get events --field-selector=reason=FailedCreatePodSandBox -o name, expect: [ok, output != ""]}
  - name: request-above-limit
    label: A request above its limit
    manifests:
      web: {apiVersion: v1, kind: Pod, spec: {containers: [{<<: *app, resources: {requests: {memory: 65Mi}, limits: {memory: 64Mi}}}]}}
    steps: [{start: web, name: create, expect: [not ok, output contains "less than or equal to memory limit"]}]
  - name: out-of-range
    label: A limit above a LimitRange's maximum
    manifests:
      range: {apiVersion: v1, kind: LimitRange, spec: {limits: [{type: Container, max: {memory: 32Mi}}]}}
      web: {apiVersion: v1, kind: Pod, spec: {containers: [*app]}}
    steps: [{start: web, name: create, expect: [not ok, output contains "maximum memory usage per Container is 32Mi"]}]
  - name: gomemlimit-in-Mi
    label: GOMEMLIMIT=48Mi, in place of 48MiB
    manifests:
      web: {apiVersion: v1, kind: Pod, spec: {restartPolicy: Never, containers: [{<<: *app, env: [{name: GOMEMLIMIT, value: 48Mi}]}]}}
    expect: [pod("web").last_exit_code == 2, pod("web").stderr contains "malformed GOMEMLIMIT"]
  - name: gomemlimit-above-the-limit
    label: GOMEMLIMIT=96MiB with a limit of 64Mi
    manifests:
      web:
        apiVersion: v1
        kind: Pod
        spec: {restartPolicy: Never, containers: [{<<: *app, args: [-live=44MiB], env: [{name: GOMEMLIMIT, value: 96MiB}]}]}
    expect: [pod("web").last_exit_code == 137, pod("web").oom_kills > 0]
  - name: gomemlimit-near-the-limit
    label: GOMEMLIMIT=63MiB with a limit of 64Mi and a tmpfs
    manifests:
      web:
        apiVersion: v1
        kind: Pod
        spec: &with-file
          restartPolicy: Never
          volumes: [{name: work, emptyDir: {medium: Memory, sizeLimit: 8Mi}}]
          initContainers:
            - name: write
              image: memhog
              args: [-file=/work/file, -step=7MiB, -max=7MiB]
              volumeMounts: [{name: work, mountPath: /work}]
              resources: {limits: {memory: 64Mi}}
          containers: [{<<: *app, args: [-live=44MiB], env: [{name: GOMEMLIMIT, value: 63MiB}, *one-thread]}]
    expect: [pod("web").last_exit_code == 137, pod("web").oom_kills > 0]
  - name: gomemlimit-with-room
    label: GOMEMLIMIT=56MiB with a limit of 64Mi and a tmpfs
    manifests:
      web:
        apiVersion: v1
        kind: Pod
        spec: {<<: *with-file, containers: [{<<: *app, args: [-live=44MiB], env: [{name: GOMEMLIMIT, value: 56MiB}, *one-thread]}]}
    expect: [pod("web").last_reason == "Completed"]
  - name: empty-pod-resources
    label: An empty resources key on the pod
    manifests:
      web: {apiVersion: v1, kind: Pod, spec: {restartPolicy: Never, resources: {}, containers: [*app]}}
    expect:
      - {check: pod("web").qos == "BestEffort", when: kube_at_least("1.34") && not kube_at_least("1.37")}
      - {check: pod("web").qos == "Burstable", when: kube_at_least("1.37") || not kube_at_least("1.34")}
tables:
  - title: Accepted by the API server
    cases: &accepted [none, 128m-of-memory, gomemlimit-in-Mi, gomemlimit-above-the-limit, gomemlimit-near-the-limit, gomemlimit-with-room, empty-pod-resources]
    columns:
      - {label: QoS class, value: pod("web").qos}
      - {label: Phase, value: pod("web").phase}
      - {label: Termination reason, value: pod("web").last_reason}
      - {label: Exit code, value: pod("web").last_exit_code}
  - title: Rejected by the API server
    cases: [request-above-limit, out-of-range]
    columns: [{label: Pod created, value: create.ok}]
chart:
  type: grid
  cases: *accepted
  highlight: [128m-of-memory, gomemlimit-in-Mi, gomemlimit-above-the-limit, gomemlimit-near-the-limit, empty-pod-resources]
