package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/lookup"
)

// This file says what to do about a container of a pod, and how to get the evidence that is missing.

// kubectl returns a command for the cluster, in a namespace unless that is "".
func (c *cluster) kubectl(namespace string, args ...string) string {
	words := append([]string{"kubectl"}, args...)
	if namespace != "" {
		words = append(words, "-n", namespace)
	}
	return command(append(words, c.kubectlFlags...)...)
}

func (c podContainer) nextSteps(v Verdict) []Step {
	kubectl := func(args ...string) string { return c.cluster.kubectl(c.Namespace, args...) }
	var measure []Step
	if c.spec.Image != "" {
		measure = []Step{{measureText, c.mask(lookup.SizePod(c.spec))}}
	}
	describeNode := c.cluster.kubectl("", "describe", "nodes")
	if c.Spec.NodeName != "" {
		describeNode = c.cluster.kubectl("", "describe", "node", c.Spec.NodeName)
	}
	watch := func(text string) []Step {
		words := []string{"cgrouplab", "watch", lookup.OwnerOf(c.Pod).String(), "-n", c.Namespace}
		return []Step{{text, command(append(words, c.cluster.kubectlFlags...)...)}}
	}
	switch {
	case v.isPlainExit && *v.ExitCode == 0:
		return nil
	case v.isPlainExit:
		return []Step{{"Read its whole log:", c.logsCommand()}}
	case v.Cause == Exited: // it had lost a process before
		return append([]Step{{"Read its whole log:", c.logsCommand()}}, measure...)
	case v.mayBeOwnLimit() && c.limit() > 0 && v.Cause != Unknown:
		return append([]Step{c.raiseMemory()}, measure...)
	case v.mayBeOwnLimit():
		return measure
	case v.Cause == NodeOOM || v.resource == string(corev1.ResourceMemory):
		return append(
			[]Step{{"Make each pod's memory request cover what it uses. A pod above its request is the first " +
				"to go when its node is short. This shows what the node has promised:", describeNode}}, measure...)
	}
	switch v.Cause {
	case ParentLimit:
		return append([]Step{{Text: "Raise spec.resources.limits.memory of the pod, which all its containers share."}},
			measure...)
	case HeapExhausted:
		words := []string{"cgrouplab", "check-image", c.spec.Image}
		if c.limit() > 0 {
			words = append(words, fmt.Sprintf("--memory=%dm", c.limit()>>20))
		}
		return []Step{{heapText, command(words...)}}
	case NodePressure:
		return []Step{{"See what the node is short of, and which pods take it:", describeNode}}
	case StorageLimit:
		return []Step{{Text: "Raise the limit that the message names, or write less. Logs count towards " +
			"ephemeral-storage too."}}
	case APIEviction:
		return []Step{{"A PodDisruptionBudget limits how many pods are evicted at once. See whether it has one:",
			kubectl("get", "poddisruptionbudgets")}}
	case Preempted:
		return []Step{{"Give it a higher priorityClassName, or add a node. These are the classes:",
			c.cluster.kubectl("", "get", "priorityclasses")}}
	case Taint:
		return []Step{{"See which taint the node has, and why:", describeNode}}
	case LivenessProbe:
		return watch("If the program was only slow, raise the probe's timeoutSeconds or failureThreshold. This shows " +
			"whether its CPU limit holds it back:")
	case StartupProbe:
		return watch("If it only needs longer to start, raise the probe's failureThreshold. This shows whether its " +
			"CPU limit holds it back:")
	case StopTimeout:
		return []Step{{Text: signalText + " If it only needs longer, raise terminationGracePeriodSeconds."}}
	case StartFailed:
		return []Step{c.correctStart()}
	case Unschedulable:
		if scheduled := c.condition(corev1.PodScheduled, corev1.ConditionFalse); scheduled != nil &&
			strings.Contains(strings.ToLower(scheduled.Message), "persistentvolumeclaim") {
			return []Step{{"See why its volume claim is not bound:", kubectl("describe", "pvc")}}
		}
		return []Step{{"Lower its requests, meet what else the message names, or add a node. " +
			"This shows the room that each node has:", describeNode}}
	case Unknown:
		if _, isSilent := c.onSilentNode(); isSilent {
			return []Step{{"See why its node is not Ready:", describeNode}}
		}
	case None:
		if c.status.State.Running != nil {
			return watch("See how near it is to its limits:")
		}
	}
	return nil
}

func (c podContainer) correctStart() Step {
	const leastMemory = 6 << 20 // in which a runtime can start a container
	switch waiting := c.status.State.Waiting; {
	case c.limit() > 0 && c.limit() < leastMemory:
		return Step{Text: fmt.Sprintf(
			"Its memory limit is %s, in which no container starts. The unit of mebibytes is Mi.",
			c.spec.Resources.Limits.Memory())}
	case waiting != nil && strings.Contains(waiting.Reason, "ImagePull"):
		return Step{Text: "Check the image's name and tag, and the pod's imagePullSecrets. The events have the " +
			"registry's answer."}
	}
	return Step{Text: "Correct what the message names."}
}

func (c podContainer) logsCommand() string {
	args := []string{"logs", c.Name, "-c", c.spec.Name}
	if c.status.State.Terminated == nil {
		args = append(args, "--previous")
	}
	return c.cluster.kubectl(c.Namespace, args...)
}

func (c podContainer) raiseMemory() Step {
	limit, owner := fmt.Sprint(doubleMiB(c.limit()), "Mi"), lookup.OwnerOf(c.Pod)
	if !slices.Contains([]string{"deployment", "statefulset", "daemonset"}, owner.Kind) {
		return Step{Text: fmt.Sprintf("For now, raise its memory limit to %s in the manifest that %s comes from.",
			limit, owner)}
	}
	args := []string{"set", "resources", owner.String(), "-c", c.spec.Name, "--limits=memory=" + limit}
	// A request that stayed behind would cost the pod its class.
	if c.spec.Resources.Requests.Memory().Equal(*c.spec.Resources.Limits.Memory()) {
		args = append(args, "--requests=memory="+limit)
	}
	return Step{"For now, give it more memory, which replaces its pods:", c.cluster.kubectl(c.Namespace, args...)}
}

func (c podContainer) unread(v Verdict, last ending) []Step {
	var steps []Step
	cluster := c.cluster
	everything := cluster.kubectl("", "get", "pods,nodes,events", "--all-namespaces", "-o", "yaml")
	switch {
	case v.Cause != Unknown:
	case v.isPlainExit:
		if cluster.nodes[c.Spec.NodeName] == nil {
			steps = append(steps, Step{
				"Its node's version would rule out a hidden OOM kill, if that is Kubernetes 1.35 or later. It needs " +
					"permission to get nodes:",
				everything + " | cgrouplab why - " + command("pod/"+c.Name),
			})
		}
	case cluster.refusals.events != nil:
		steps = append(steps, Step{Text: fmt.Sprintf("Its events cannot be read, which the view role allows: %v.",
			cluster.refusals.events)})
	case cluster.isSaved && (cluster.eventsFrom.IsZero() || !cluster.hasNodeEvents && v.leavesOOMOpen()):
		steps = append(steps, Step{"The evidence has no event of the pod, or none of any node. A quiet node has " +
			"none. If they were left out, this has them:",
			everything + " | cgrouplab why - " + command("pod/"+c.Name)})
	case last.subject != nil && !cluster.hasEventsAt(last.at):
		steps = append(steps, Step{Text: "The events of that time may have expired, since none is as old as the end."})
	case cluster.refusals.nodeEvents != nil && v.leavesOOMOpen():
		steps = append(steps, Step{Text: "Its node's events would show whether the node ran out of memory. They need " +
			"the view role in the namespace default."})
	}
	if v.Cause == Unknown && c.events.count() >= eventBurst && slices.ContainsFunc(c.possibleProbes(),
		func(probe Cause) bool { return slices.Contains(v.Possible, probe) }) {
		steps = append(steps, Step{"A kubelet drops events once it has sent many about one pod. Its own log has each " +
			"failed probe:", command("ssh", c.Spec.NodeName, "sudo", "journalctl", "-u", "kubelet", "--grep", c.Name)})
	}
	if v.Cause == Unknown && slices.Contains(v.Possible, Stopped) && c.nodeEvents().where("Rebooted", "") != nil {
		steps = append(steps, Step{"Its node has rebooted. The end of its earlier log says when, and why:",
			command("ssh", c.Spec.NodeName, "sudo", "journalctl", "--boot=-1", "--lines=100")})
	}
	isOOM := v.IsOOMKill() || v.Cause == ChildOOM || v.leavesOOMOpen()
	if isOOM && last.kills == nil && last.subject != nil {
		text := "The kernel's log names the victim, and whose limit was reached. It needs access to the node:"
		if cluster.kernel.isRead {
			text = "The kernel's log has no report on this container. It may be of another node, or of another time:"
		}
		again := append([]string{"cgrouplab", "why", "pod/" + c.Name, "-n", c.Namespace}, cluster.kubectlFlags...)
		node := cmp.Or(c.Spec.NodeName, "NODE")
		steps = append(steps, Step{text, fmt.Sprintf("(%s sudo %s && %s) >kernel.log && %s --kernel-log kernel.log",
			command("ssh", node), kernelCommand, closingCommand(node), command(again...))})
	}
	switch {
	case v.Cause == None && c.status.State.Running != nil && !cluster.kernel.isRead:
		steps = append(steps, Step{Text: "An OOM kill of a child process leaves no trace in a running pod's status. " +
			"Only the node's kernel log shows one."})
	case last.subject == nil || last.log.isRead:
	case slices.Contains(v.Possible, HeapExhausted):
		steps = append(steps, Step{"Its log would show whether its heap was full:", c.logsCommand()})
	case cluster.refusals.logs != nil:
		steps = append(steps, Step{Text: fmt.Sprintf("Its log cannot be read: %v.", cluster.refusals.logs)})
	}
	return steps
}
