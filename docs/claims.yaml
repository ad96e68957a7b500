# What docs/claims.md is made from. A claim without only, wrong or untested holds.
Eviction:
  EV1: {claim: "A node's available memory is its capacity less its working set, so idle page cache is no pressure", cases: [k8s-eviction/page-cache-is-no-pressure]}
  EV2: {claim: The kubelet checks its thresholds every 10 s, untested: "the period cannot be set, and a kubelet reports only the check that finds pressure"}
  EV3: {claim: Falling below 500Mi available sets off an eviction, only: you have to set that threshold; the default is 100Mi, cases: [k8s-scheduling/full-by-use, k8s-eviction/one-eviction]}
  EV4: {claim: Under disk pressure the kubelet frees what it can before it evicts, untested: "it takes an unused image large enough to end the pressure, and the workloads' images are a few MiB"}
  EV5: {claim: MemoryPressure becomes a NoSchedule taint, cases: [k8s-conditions/memory]}
  EV6: {claim: No QoS class tolerates that taint by default, cases: [k8s-conditions/memory]}
  EV7: {claim: "Pods above their request go first, then by priority, then by excess; the class is not looked at", cases: [k8s-eviction/order, "k8s-eviction/order, with a larger request"]}
  EV8: {claim: "Pods go one at a time, and disruption budgets are ignored", cases: [k8s-eviction/order, k8s-eviction/one-eviction]}
  EV9: {claim: "A hard eviction allows 2 s, whatever the pod's grace period", only: "it is true from 1.31; according to the source, earlier kubelets allow the whole period", cases: [k8s-eviction/one-eviction]}
  EV10: {claim: "The pod ends as Failed and Evicted, with a DisruptionTarget condition", cases: [k8s-eviction/one-eviction]}
  EV11: {claim: "The condition outlasts the pressure by a transition period, 5 minutes by default", holds: it was tested with a period of 25 s, cases: [k8s-eviction/one-eviction]}
Node conditions:
  NC1: {claim: "Of a node's conditions, only Ready is healthy when True", cases: [k8s-conditions/healthy, k8s-conditions/network]}
  NC2: {claim: The other four only keep new pods away, only: "it is true of their taints, but under pressure the kubelet itself evicts pods", cases: [k8s-conditions/network, k8s-conditions/disk, k8s-conditions/pids, k8s-eviction/one-eviction]}
  NC3: {claim: They keep Burstable and Guaranteed pods away too, cases: [k8s-conditions/memory, k8s-conditions/disk, k8s-conditions/pids, k8s-conditions/network]}
  NC4: {claim: Ready False brings the not-ready taint as NoSchedule and NoExecute, only: some other node has to be Ready, cases: [k8s-conditions/not-ready, k8s-conditions/unreachable]}
  NC5: {claim: Every pod is given a toleration of 300 s for it, only: "a pod that already has such a toleration keeps it, as a DaemonSet's pods do", cases: [k8s-conditions/healthy, k8s-conditions/not-ready]}
  NC6: {claim: After 50 s of silence a node is Unknown and unreachable, only: "it is true from 1.32; according to the source, earlier versions wait 40 s", cases: [k8s-conditions/unreachable]}
  NC7: {claim: False and Unknown have the same effect on a pod, holds: "on both it is deleted after its toleration, and stays Terminating", cases: [k8s-conditions/not-ready, k8s-conditions/unreachable]}
  NC8: {claim: A DaemonSet's pods tolerate these taints, cases: [k8s-conditions/not-ready, k8s-conditions/unreachable]}
Requests, limits and OOM:
  RL1: {claim: "An OOM kill restarts one container, where an eviction fails the whole pod", cases: [k8s-oom/over-limit, k8s-eviction/one-eviction]}
  RL2: {claim: OOMKilled means that the container passed its own limit, only: "that is one cause, but a container is also killed within its own limit when its pod exceeds the pod's limit", cases: [k8s-oom/over-limit, k8s-oom/over-the-pods-limit]}
  RL3: {claim: "Exit code 137 means SIGKILL, whatever its cause", cases: [k8s-oom/past-its-grace-period, oom/exits-137-itself]}
  RL4: {claim: "An eviction's message gives the threshold, what was available, and the container's use and request", cases: [k8s-eviction/one-eviction]}
  RL5: {claim: "Scheduling goes by requests, not by use", cases: [k8s-scheduling/full-by-requests, k8s-scheduling/full-by-use]}
  RL6: {claim: "Under both engines 512m, 1 CPU and 512 shares become 536870912, 100000 of 100000, and 512", cases: [limits/512m-1-cpu-512-shares]}
  RL7: {claim: A CPU request of 500m becomes 512 shares, cases: ["k8s-limits/500m and 100M, spinning"]}
  RL8: {claim: "A request of 25m and limits of 100m and 64Mi become 25, 10000 and 67108864", cases: ["k8s-limits/25m and 32Mi, up to 100m and 64Mi"]}
  RL9: {claim: The memory request is in no cgroup file, holds: it was tested with the default feature gates, cases: ["k8s-limits/25m and 32Mi, up to 100m and 64Mi"]}
  RL10: {claim: "A hog that takes 10 MiB at a time dies under 64 MiB with 137", holds: "the engine's OOM flag, which podman 4.3 leaves unset, is only recorded", cases: [oom/over-limit]}
  RL11: {claim: "Threads share one quota, so two spend it in half the period", cases: [throttle/two-threads]}
  RL12: {claim: Two threads on a quota of one CPU are throttled in nearly every period, cases: [throttle/two-threads]}
  RL13: {claim: One thread on that quota is hardly throttled, only: "it loses little time, but the count of throttled periods can be high", cases: [throttle/one-thread]}
  RL14: {claim: Without a quota no periods are counted, cases: [throttle/no-quota]}
  RL15: {claim: "The three runs get through 2,809, 3,729 and 4,996 million loops", untested: the figures belong to one program on one machine}
  RL16: {claim: Go 1.24 ignores the quota, cases: [gomaxprocs/1-cpu]}
  RL17: {claim: From Go 1.25 GOMAXPROCS follows the quota down to a floor of 2, cases: [gomaxprocs/1-cpu, gomaxprocs/0.5-cpus, gomaxprocs/2.1-cpus]}
  RL18: {claim: "On v1 with four CPUs and a limit of one, Go 1.25 takes 4, or 2 in a private namespace, and 1.26 takes 2", cases: [gomaxprocs/1-cpu]}
  RL19: {claim: "The cause is a wrongly joined path, fixed in 1.26 and not in 1.25", holds: it was tested up to 1.25.10, cases: [gomaxprocs/1-cpu]}
  RL20: {claim: On v1 both engines leave containers in the host's cgroup namespace, cases: [limits/no-limits]}
  RL21: {claim: A Go 1.25 pod on a v1 node takes every CPU, holds: it was tested under containerd, cases: [k8s-gomaxprocs/1-cpu]}
  RL22: {claim: With 35 MiB live a Go program passes 64 MiB before it collects, cases: [gomemlimit/limit, gomemlimit/no-limit]}
  RL23: {claim: A GOMEMLIMIT of 48 MiB saves it, cases: [gomemlimit/limit-and-gomemlimit]}
  RL24: {claim: "Nothing set is BestEffort, requests equal to limits are Guaranteed, and the rest is Burstable", cases: [k8s-qos/nothing-set, k8s-qos/requests-equal-limits, "k8s-qos/requests-below-limits, high priority"]}
  RL25: {claim: "Eviction goes by being above the request, priority and excess", cases: [k8s-eviction/order]}
  RL26: {claim: So BestEffort goes first and Guaranteed last, wrong: "a Burstable pod went first in one case, and last in the other", cases: [k8s-eviction/order, "k8s-eviction/order, with a larger request"]}
  RL27: {claim: The kernel's OOM scores point the same way, only: "they follow class and request, but ignore priority", cases: ["k8s-qos/requests-below-limits, high priority", k8s-qos/nothing-set, k8s-qos/limits-only]}
  RL28: {claim: "An evicted pod lingers, and its controller makes a new one", cases: [k8s-eviction/one-eviction]}
  RL29: {claim: The taint steers that new pod to another node, cases: ["k8s-conditions/memory, with a second node"]}
  RL30: {claim: Without a CPU limit a pod is Burstable, cases: [k8s-qos/no-cpu-limit]}
  RL31: {claim: Requests belong at the 95th to 99th percentile plus 10 to 20%, untested: "that is advice, which size follows, and not a fact"}
  RL32: {claim: "Readiness takes a pod out, liveness restarts it, startup holds both off, and each times out after 1 s by default", cases: [k8s-probes/dependency-down, k8s-probes/loop-stalled, k8s-probes/slow-start]}
  RL33: {claim: A probe acts after its period times its threshold, only: "that is the latest time, and it may act one period sooner", cases: [k8s-probes/dependency-down, k8s-probes/loop-stalled]}
  RL34: {claim: A well-made server fails only its readiness when a dependency is down, cases: [health/dependency-down, "k8s-probes/three replicas, dependency in readiness"]}
QoS classes:
  QS1: {claim: The scheduler fits pods by their requests alone, cases: [k8s-scheduling/full-by-requests, k8s-scheduling/full-by-limits]}
  QS2: {claim: The kernel never sees requests, wrong: they set the CPU weight and the OOM score, cases: ["k8s-limits/500m and 100M, spinning", k8s-qos/no-cpu-limit]}
  QS3: {claim: "m is a thousandth, Mi is 2^20 and M is a million", cases: ["k8s-limits/25m and 32Mi, up to 100m and 64Mi", "k8s-limits/500m and 100M, spinning"]}
  QS4: {claim: Guaranteed takes all four values written out, wrong: limits alone are enough, cases: [k8s-qos/limits-only]}
  QS5: {claim: One millicore between request and limit makes a pod Burstable, cases: [k8s-qos/one-millicore-less]}
  QS6: {claim: "Pods with nothing set, with requests below limits, and with both equal cover the three classes", cases: [k8s-qos/nothing-set, "k8s-qos/requests-below-limits, high priority", k8s-qos/requests-equal-limits]}
  QS7: {claim: The class decides the order of eviction, wrong: the same classes went in two orders, cases: [k8s-eviction/order, "k8s-eviction/order, with a larger request"]}
  QS8: {claim: "A program that grows without end is OOM-killed, restarted and then backed off", cases: [k8s-oom/over-limit]}
  QS9: {claim: "Too much CPU gets a container throttled, never killed", cases: ["k8s-limits/500m and 100M, spinning"]}
  QS10: {claim: Autoscaling needs requests, untested: the ephemeral cluster has no metrics server}
Fast drain:
  DR1: {claim: A drain works through the pods gradually, only: it needs a disruption budget; without one it evicts them all at once, cases: [k8s-drain/drain]}
  DR2: {claim: Labels decide which pods belong to a ReplicaSet, only: the pods must not have another controller, cases: ["k8s-drain/surge, beside an unready replica"]}
  DR3: {claim: A ReplicaSet deletes its surplus, cases: ["k8s-drain/surge, where the budget forbids a drain"]}
  DR4: {claim: The pod with the lowest deletion cost goes first, only: all the pods have to be Ready, cases: ["k8s-drain/surge, where the budget forbids a drain", "k8s-drain/surge, beside an unready replica"]}
  DR5: {claim: "A Ready copy that gets the labels is adopted, and displaces the original", only: every replica has to be Ready, cases: ["k8s-drain/surge, where the budget forbids a drain", "k8s-drain/surge, beside an unready replica"]}
  DR6: {claim: The copies are exact but for their labels, wrong: one that keeps its node name lands on the cordoned node, cases: ["k8s-drain/surge, beside an unready replica"]}
  DR7: {claim: The method is safe and much faster, only: "it is faster, but it bypasses the budget and can delete the wrong pod", cases: ["k8s-drain/surge, where the budget forbids a drain", "k8s-drain/surge, beside an unready replica"]}
