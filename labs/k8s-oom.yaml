version: 1
name: k8s-oom
title: After an OOM kill the kubelet restarts the container, and exit code 137 alone does not prove one
about: >-
  The kernel kills a container that goes over its own memory limit or its pod's. The pod stays
  Running, the kubelet starts that container again, and after the second kill it backs off. On
  cgroup v2 the kernel kills every process in the container, unless the kubelet has
  singleProcessOOMKill. A memory-backed emptyDir keeps its pages when the container dies, so each
  restart fails sooner. A container that outlasts its grace period also exits with 137, without any
  OOM kill.
links: [Azure/AKS#4154, kubernetes/kubernetes#128339, containerd/containerd#8893]
defaults:
  cluster: {nodes: 1}
  timeout: 3m
cases:
  - name: under-limit
    label: Stays under its limit
    manifests:
      web:
        apiVersion: v1
        kind: Pod
        spec: {containers: [&hog {name: app, image: memhog, args: [-max=40MiB, -hold=5m], resources: {limits: {memory: 64Mi}}}]}
    steps:
      - wait: pod("web").allocated == 40*MiB
      - {hold: pod("web").running, for: 1s}
    expect: [pod("web").oom_kills == 0, pod("web").restarts == 0]
  - name: over-limit
    label: Goes over its limit
    manifests:
      web: {apiVersion: v1, kind: Pod, spec: {containers: [{<<: *hog, args: [-every=300ms]}, {<<: *hog, name: sibling}]}}
    steps:
      - wait: pod("web").phase == "Running"
      - wait: pod("web").waiting == "CrashLoopBackOff"
        always: pod("web").phase == "Running"
    expect:
      - pod("web").outcome == "oom-killed" && pod("web").last_exit_code == 137
      # systemd can remove the cgroup before containerd has read the OOM event. The reason is then only Error; see
      # containerd/containerd#12714.
      - {check: pod("web").last_reason == "OOMKilled", when: host.driver == "cgroupfs"}
      - {check: 'pod("web").last_reason in ["OOMKilled", "Error"]', when: host.driver == "systemd"}
      - pod("web").restarts >= 1 && pod("web").oom_kills >= 2
      - pod("web", "sibling").running && pod("web", "sibling").restarts == 0
  - name: past-its-grace-period
    label: Outlasts its grace period
    manifests:
      web: {apiVersion: v1, kind: Pod, spec: {terminationGracePeriodSeconds: 2, containers: [{<<: *hog, args: [-max=1MiB, -hold=5m, -ignore-term]}]}}
    steps:
      - wait: pod("web").allocated > 0
      - stop: web
      - wait: pod("web").deleted
    expect: [pod("web").last_exit_code == 137, pod("web").last_reason == "Error", pod("web").oom_kills == 0]
  - name: over-the-pods-limit
    label: Two containers of 40 MiB, in a pod with a limit of 64Mi
    needs: {cgroup: v2}
    manifests:
      web:
        apiVersion: v1
        kind: Pod
        spec:
          restartPolicy: Never
          resources: {limits: {memory: 64Mi}}
          # Each stays at 40 MiB, within its own limit.
          containers: [&modest {<<: *hog, resources: {requests: {memory: 16Mi}, limits: {memory: 64Mi}}}, {<<: *modest, name: sibling}]
    steps:
      - wait: pod("web").last_reason != "" || pod("web", "sibling").last_reason != ""
    expect:
      - pod("web").last_reason == "OOMKilled" || pod("web", "sibling").last_reason == "OOMKilled"
      - pod("web").oom_kills + pod("web", "sibling").oom_kills > 0
  - name: full-emptydir
    label: Fills a memory-backed emptyDir, so that each restart fails
    manifests:
      web:
        apiVersion: v1
        kind: Pod
        spec:
          volumes: [{name: data, emptyDir: {medium: Memory, sizeLimit: 256Mi}}]
          containers: [{<<: *hog, args: [-file=/data, -step=2MiB, -every=20ms], volumeMounts: [{name: data, mountPath: /data}]}]
    steps:
      - {wait: pod("web").oom_kills >= 1, expect: [pod("web").stdout contains "allocated 32"]}
      - wait: pod("web").waiting == "CrashLoopBackOff" && pod("web").restarts >= 1
    expect:
      # The second start did not get a quarter as far. Sometimes there is not even room to start the program.
      - pod("web").last_reason == "StartError" || not (pod("web").stdout contains "allocated 8")
      - pod("web").last_exit_code != 0 && pod("web").oom_kills >= 2
  - name: child-over-limit
    label: Its child goes over, with restartPolicy Never
    manifests: &family
      web: {apiVersion: v1, kind: Pod, spec: {restartPolicy: Never, containers: [{<<: *hog, args: [-child, -hold=1s]}]}}
    steps: &end [{wait: 'pod("web").phase in ["Succeeded", "Failed"]'}]
    expect:
      - {check: pod("web").outcome == "oom-killed", when: host.cgroup == "v2" && kube_at_least("1.28")}
      - {check: pod("web").outcome == "child-oom-killed" && pod("web").exit_code == 0, when: host.cgroup == "v1"}
  - name: child-over-limit, singleProcessOOMKill
    label: Its child goes over, with restartPolicy Never and singleProcessOOMKill
    needs: {cgroup: v2}
    cluster: {kubelet: {singleProcessOOMKill: true}}
    manifests: *family
    steps: *end
    expect: [pod("web").outcome == "child-oom-killed" && pod("web").exit_code == 0]
tables:
  - title: A container's own limit
    cases: &own [under-limit, over-limit, past-its-grace-period, full-emptydir, child-over-limit, "child-over-limit, singleProcessOOMKill"]
    columns:
      - {label: Termination reason, value: pod("web").last_reason}
      - {label: Exit code, value: pod("web").last_exit_code}
      - {label: The kernel killed a process, value: pod("web").oom_kills > 0}
      - {label: Restarted, value: pod("web").restarts > 0}
  - title: A pod's limit
    cases: [over-the-pods-limit]
    columns:
      - {label: Each container's own limit, value: pod("web").memory_max}
      - {label: The kernel killed a container, value: 'pod("web").oom_kills + pod("web", "sibling").oom_kills > 0'}
chart: {type: grid, cases: *own, highlight: [over-limit, past-its-grace-period]}
