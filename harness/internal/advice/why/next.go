package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/lookup"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// This file says what to do about a container of an engine, and how to get the evidence that is missing.

func command(words ...string) string { return shellescape.QuoteCommand(words) }

// doubleMiB returns twice a limit, in MiB.
func doubleMiB(bytes int64) int64 { return (2*bytes + 1<<20 - 1) >> 20 }

// The steps that are the same for an engine and for a cluster.
const (
	measureText = "Measure the limit that it needs. " + lookup.SizeHint
	heapText    = "Give its runtime a larger heap, or look for a leak. A higher memory limit alone helps only if the " +
		"heap follows it. This shows the heap that it chooses:"
	signalText = "Make its first process end on SIGTERM. A shell around the program does not pass the signal on, " +
		"unless it uses exec."
	kernelCommand = "journalctl -k -o short-iso-precise"
)

// mayBeOwnLimit reports whether a higher memory limit may be the remedy.
func (v Verdict) mayBeOwnLimit() bool {
	return v.Cause == MemoryLimit || v.Cause == ChildOOM || v.IsOOMKill() && slices.Contains(v.Possible, MemoryLimit)
}

// leavesOOMOpen reports whether the kernel's report could settle the cause.
func (v Verdict) leavesOOMOpen() bool {
	return slices.ContainsFunc(v.Possible, func(c Cause) bool {
		return slices.Contains([]Cause{MemoryLimit, ChildOOM, ParentLimit, NodeOOM}, c)
	})
}

func (c *container) nextSteps(s *subject, v Verdict) []Step {
	cli := c.info.Host.Engine
	measure := Step{measureText, s.mask(lookup.SizeContainer(c.Existing))}
	files, service := lookup.ComposeService(c.Labels)
	switch {
	case v.isPlainExit && *v.ExitCode != 0 && !c.isRemoved:
		return []Step{{"Read its whole log:", command(cli, "logs", c.Name)}}
	case v.Cause == Exited && !v.isPlainExit: // it had lost a process before
		return []Step{{"Read its whole log:", command(cli, "logs", c.Name)}, measure}
	case v.mayBeOwnLimit() && v.limit > 0 && c.Memory > v.limit+1<<20:
		return []Step{{Text: "Its memory limit has been raised since, to " + render.Size(c.Memory) + "."}, measure}
	case v.mayBeOwnLimit() && c.Memory > 0 && v.Cause != Unknown:
		return []Step{c.raiseMemory(files, service), measure}
	case v.mayBeOwnLimit():
		return []Step{measure}
	}
	switch v.Cause {
	case ParentLimit:
		return []Step{{Text: "Raise the memory limit of its parent cgroup, or lower what the containers in it take."},
			measure}
	case NodeOOM:
		return []Step{{"Give each container a memory limit, so that together they fit the machine. " +
			"This shows their use:",
			"cgrouplab watch"}, measure}
	case HeapExhausted:
		words := []string{"cgrouplab", "check-image", c.Image}
		if c.Memory > 0 {
			words = append(words, fmt.Sprintf("--memory=%dm", c.Memory>>20))
		}
		return []Step{{heapText, command(words...)}}
	case StopTimeout:
		return []Step{{signalText + " If it only needs longer, give it more time:",
			command(cli, "stop", "-t", "60", c.Name)}}
	case Killed:
		return []Step{{Text: "The engine does not record who asked. " +
			"Look at the scripts and the people that use its socket."}}
	case StartFailed:
		if c.Error != "" || !c.StartedAt.IsZero() {
			return []Step{{Text: "Correct what the error names, and create the container again."}}
		}
	case None:
		if c.Running {
			return []Step{{"See how near it is to its limits:", command("cgrouplab", "watch", c.Name)}}
		}
	}
	if v.Cause == StartFailed || slices.Contains(v.Possible, StartFailed) {
		return []Step{{"Start it, which prints any error:", command(cli, "start", c.Name)}}
	}
	return nil
}

// raiseMemory returns the step that doubles the memory limit, and keeps the swap as it is.
func (c *container) raiseMemory(composeFiles []string, service string) Step {
	limit := doubleMiB(c.Memory)
	if composeFiles != nil {
		return Step{Text: fmt.Sprintf("For now, raise the memory limit of %s to %dm in %s, and bring it up again.",
			service, limit, strings.Join(composeFiles, " or "))}
	}
	total := "-1"
	if c.MemorySwap >= 0 {
		total = fmt.Sprint(limit+(cmp.Or(c.MemorySwap, 2*c.Memory)-c.Memory)>>20, "m")
	}
	flags := []string{fmt.Sprintf("--memory=%dm", limit), "--memory-swap=" + total}
	// podman 4 forgets an update at the next start.
	if c.isPodmans() {
		return Step{Text: "For now, create it again with " + strings.Join(flags, " ") + "."}
	}
	update := command(slices.Concat([]string{"docker", "update"}, flags, []string{c.Name})...)
	if !c.Running && !c.Restarting {
		update += " && " + command("docker", "start", c.Name)
	}
	return Step{"For now, give it more memory:", update}
}

func (c *container) unread(v Verdict, starts []start) []Step {
	var steps []Step
	const withKernel = " --kernel-log kernel.log"
	again := command("cgrouplab", "why", c.Name)
	needsKernel := v.leavesOOMOpen() || v.Cause == None && c.Running && c.liveKills.IsZero()
	switch {
	case needsKernel && !c.kernel.isRead:
		steps = append(steps, Step{
			"The kernel's log names each OOM kill, of a child process too. " +
				"Save it on the machine that runs the container:",
			"(sudo " + kernelCommand + " && " + closingCommand("") + ") >kernel.log && " + again + withKernel,
		})
	case v.leavesOOMOpen():
		steps = append(steps, Step{
			"The kernel's log does not cover that end, or has no times that fit it. The journal may, with both:",
			"(sudo " + kernelCommand + " --boot=all && " + closingCommand("") + ") >kernel.log && " +
				again + withKernel,
		})
	}
	ended := slices.DeleteFunc(slices.Clone(starts), func(s start) bool { return !s.hasEnded })
	switch {
	case v.Cause != Unknown || len(ended) == 0:
	case c.isSaved:
		steps = append(steps, Step{"The engine's events and the log are not in saved evidence. Ask the engine:", again})
	case !ended[len(ended)-1].hasEvents:
		steps = append(steps, Step{
			"The engine no longer has the events of that end. To have them next time, leave this running:",
			command("cgrouplab", "watch", c.Name, "--for=0"),
		})
	case c.isPodmans() && (slices.Contains(v.Possible, Stopped) || slices.Contains(v.Possible, StopTimeout)):
		steps = append(steps, Step{Text: "podman does not log every stop. From version 5, it marks a container that " +
			"someone has stopped, until its next start."})
	case !v.leavesOOMOpen():
		steps = append(steps, Step{Text: "Nothing records a signal that was sent without the engine, as by kill on " +
			"the machine itself. The program's own log may say whether it chose to exit."})
	}
	if c.logErr != nil && !c.isSaved && v.Cause != None {
		steps = append(steps, Step{Text: fmt.Sprintf("Its log cannot be read: %v.", c.logErr)})
	}
	return steps
}
