package size

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A JVM lets its direct buffers take only as much as its heap. This one takes 30 MiB of them late in a long load.
func TestAJVMsHeapAllowsForDirectBuffersThatComeLate(t *testing.T) {
	for _, message := range []string{"", "Direct buffer memory", "Cannot reserve 9 bytes of direct buffer memory"} {
		p := &fakeProgram{name: "java", needs: 40 * mib, live: 8 * mib}
		p.edit = func(run fakeRun, r *result.Record) {
			setLiveHeap(r, p.live)
			if len(r.Containers[0].Samples[metric.AtMS]) < 500 {
				return
			}
			addToSample(r, 490, 30*mib)
			heap, _ := strconv.Atoi(maxHeap.FindStringSubmatch(run.spec.Containers[0].Env[jvmVariable])[1])
			switch {
			case heap >= 30:
			case message == "": // it catches the error
				r.Observed["sized.ok"] = metric.Bool(false)
			default:
				r.Containers[0].Output = "java.lang.OutOfMemoryError: " + message
			}
		}
		wantBetween(t, "the heap in MiB", p.mustSearch(t, server).Proposal.Heap/mib, 30, 72)
	}
}

var initialHeap = regexp.MustCompile(`-Xms(\d+)m`)

// bufferingJVM has 40 MiB outside its heap. It takes a direct buffer too where it may, and says nothing where not.
func bufferingJVM(buffer int64, flags ...string) *fakeProgram {
	p := steadyJVM(0, flags...)
	p.live = 8 * mib
	return p.andThen(func(run fakeRun, r *result.Record) {
		options := run.spec.Containers[0].Env[jvmVariable]
		heap := min(run.memory/4, 3*p.live)
		options += " " + run.spec.Containers[0].Env["JDK_JAVA_OPTIONS"] + " " + strings.Join(flags, " ")
		if m := maxHeap.FindAllStringSubmatch(options, -1); m != nil {
			heap, _ = strconv.ParseInt(m[len(m)-1][1], 10, 64)
			heap *= mib
		}
		held := p.needs + p.live
		if hasJVMFlag(run, "-XX:+AlwaysPreTouch") {
			held = p.needs + heap
			if m := initialHeap.FindStringSubmatch(strings.Join(flags, " ")); m != nil {
				touched, _ := strconv.ParseInt(m[1], 10, 64)
				held = p.needs + touched*mib
			}
		}
		if buffer <= heap || hasJVMFlag(run, "-XX:MaxDirectMemorySize=1024g") {
			held += buffer
		}
		for i, was := range r.Containers[0].Samples["memory_anon"] {
			addToSample(r, i, held-int64(was.Float()))
		}
		if held > run.memory {
			r.Observed["outcome"], r.Observed["oom_kills"] = metric.Str("oom-killed"), metric.Num(1)
		}
	})
}

func TestAJVMsHeapAllowsForDirectBuffersWhoseLackACommandWouldNotShow(t *testing.T) {
	// The heap is what was outside it, plus 15%. The larger buffer is above the heap of the long run too.
	for buffer, want := range map[int64]int64{0: 46, 200 * mib: 276} {
		got := bufferingJVM(buffer).mustSearch(t, commandServer).Proposal
		wantBetween(t, "the heap in MiB", got.Heap/mib, want, want+1)
	}
}

func TestAProposalSaysThatAJVMsOwnLimitOnDirectBuffersIsNotTested(t *testing.T) {
	for flag, want := range map[string]string{
		"-Xmx64m": "its own heap allows for", "-XX:MaxDirectMemorySize=16m": "its own -XX:MaxDirectMemorySize allows",
	} {
		for keys, isSaid := range map[string]bool{commandServer: true, server: false} {
			unknown := bufferingJVM(0, flag).mustSearch(t, keys).Unknown
			if strings.Contains(unknown, want) != isSaid {
				t.Errorf("%s with %s: got %q", keys, flag, unknown)
			}
		}
	}
}

func verifyIn400MiB(t *testing.T, p *fakeProgram, keys, env string) (Result, error) {
	t.Helper()
	s := p.newSearch(t, keys+", env: {"+env+"}")
	s.Present, s.Verify = &result.Resources{MemoryLimit: 400 * mib}, true
	return s.Run(t.Context())
}

func TestVerifyGivesNoYesToAHeapWhoseLackOfDirectBuffersACommandWouldNotShow(t *testing.T) {
	for _, test := range []struct {
		keys, command, env string
		bufferMiB          int64
		wantRemedy         string
	}{
		{commandServer, "", "JAVA_TOOL_OPTIONS: -Xmx32m", 0, "to 46m"},
		{commandServer, "", "JAVA_TOOL_OPTIONS: -Xmx64m", 200, "to 276m"},
		{commandServer, "", "JDK_JAVA_OPTIONS: -Xmx64m", 100, "to 161m"},
		{commandServer, "-Xmx64m", "", 100, "to 161m"},
		{commandServer, "-Xms64m", "JAVA_TOOL_OPTIONS: -Xmx64m", 100, "to 161m"},
		{commandServer, "-Xmx161m", "", 100, ""},
		{commandServer, "-Xmx32m", "JAVA_TOOL_OPTIONS: '-XX:MaxDirectMemorySize=46m'", 0, ""},
		{server, "", "JAVA_TOOL_OPTIONS: -Xmx32m", 0, ""},
	} {
		p := bufferingJVM(test.bufferMiB*mib, strings.Fields(test.command)...)
		found, err := verifyIn400MiB(t, p, test.keys, test.env)
		isRefusal := errors.As(err, new(refusal)) && strings.Contains(err.Error(), test.wantRemedy)
		if found.Verified != (test.wantRemedy == "") || isRefusal == found.Verified {
			t.Errorf("%+v: got %v, %v", test, found.Verified, err)
		}
	}
}

func hideVariables(_ fakeRun, r *result.Record) {
	r.Containers[0].Programs[0].Hidden, r.Containers[0].Programs[0].Env = true, nil
}

func TestVerifyKnowsTheHeapOfAJVMThatChangedItsUser(t *testing.T) {
	for _, name := range []string{"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"} {
		for heap, wantRemedy := range map[string]string{"-Xmx64m": "to 161m", "-Xmx161m": ""} {
			found, err := verifyIn400MiB(t, bufferingJVM(100*mib).andThen(hideVariables), commandServer, name+": "+heap)
			if found.Verified != (wantRemedy == "") || !strings.Contains(found.NoProposal, wantRemedy) {
				t.Errorf("%s in %s: got %v, %v", heap, name, found.Verified, err)
			}
		}
	}
}

func TestVerifyReadsTheVariablesThatAJVMPrints(t *testing.T) {
	p := bufferingJVM(0, "-Xms64m").andThen(hideVariables).andThen(func(_ fakeRun, r *result.Record) {
		r.Containers[0].Output = "NOTE: Picked up JDK_JAVA_OPTIONS: -Xms64m -Xmx1g\r\n"
	})
	p.flags = nil
	if found, err := verifyIn400MiB(t, p, server, ""); !strings.Contains(found.NoProposal, "it sets -Xms64m") {
		t.Errorf("got %v, %v", found.Verified, err)
	}
}

// A start script may add flags that nothing shows, if the JVM has changed its user.
func TestAHeapThatWasNotResidentIsNotSubtracted(t *testing.T) {
	p := bufferingJVM(100*mib, "-Xms64m").andThen(hideVariables)
	p.flags = nil
	found, err := verifyIn400MiB(t, p, commandServer, "JAVA_TOOL_OPTIONS: -Xmx64m")
	if !strings.Contains(found.NoProposal, "it has held 204 MiB outside") {
		t.Errorf("got %v, %v", found.Verified, err)
	}
}

func printsBufferErrorBelow(heapMiB int) func(fakeRun, *result.Record) {
	return func(run fakeRun, r *result.Record) {
		flags := run.spec.Containers[0].Env[jvmVariable] + " " + strings.Join(r.Containers[0].Programs[0].Flags, " ")
		if m := maxHeap.FindStringSubmatch(flags); m != nil {
			if heap, _ := strconv.Atoi(m[1]); heap < heapMiB {
				r.Containers[0].Output = "java.lang.OutOfMemoryError: Direct buffer memory"
			}
		}
	}
}

func TestAJVMThatSaysItsDirectBuffersRanOutFails(t *testing.T) {
	withOwnHeap := func() *fakeProgram { return bufferingJVM(0, "-Xmx64m").andThen(printsBufferErrorBelow(100)) }
	_, verifyErr := verifyIn400MiB(t, withOwnHeap(), server, "")
	_, searchErr := withOwnHeap().search(t, commandServer)
	for _, err := range []error{verifyErr, searchErr} {
		if !errors.As(err, new(FailureError)) || !strings.Contains(err.Error(), "its direct buffers ran out") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAnotherProgramMayPrintAJVMsErrorAboutDirectBuffers(t *testing.T) {
	p := &fakeProgram{needs: 40 * mib, edit: func(_ fakeRun, r *result.Record) {
		r.Containers[0].Output = "upstream: java.lang.OutOfMemoryError: Direct buffer memory"
	}}
	wantBetween(t, "the limit in MiB", p.mustSearch(t, job).Proposal.MemoryLimit/mib, 40, 55)
}

func TestAJobGetsAHeapUnderWhichItsDirectBuffersDoNotRunOut(t *testing.T) {
	p := bufferingJVM(0).andThen(printsBufferErrorBelow(100))
	wantBetween(t, "the heap in MiB", p.mustSearch(t, job).Proposal.Heap/mib, 100, 135)
}

// A JVM frees unused buffers when it reaches their limit, so without one they may pile up.
func TestAnOOMKillWithNoLimitOnDirectBuffersDoesNotCountAgainstTheLimits(t *testing.T) {
	_, err := verifyIn400MiB(t, bufferingJVM(4096*mib, "-Xmx64m"), commandServer, "")
	if !errors.As(err, new(refusal)) || !strings.Contains(err.Error(), "unused buffers piled up") {
		t.Errorf("got %v", err)
	}
}

func TestBuffersThatOnlyTheFasterLongLoadTookStillCount(t *testing.T) {
	p := bufferingJVM(0).andThen(func(run fakeRun, r *result.Record) {
		if run.spec.Containers[0].TrackGrowth && !isUnoptimised(run) {
			setTotalTrend(r, 3.15*mib, 4.63*mib)
			addToSample(r, 24, 100*mib)
		}
	})
	found, err := verifyIn400MiB(t, p, commandServer, "JAVA_TOOL_OPTIONS: -Xmx64m")
	if !slices.ContainsFunc(p.runs, isUnoptimised) || !strings.Contains(found.NoProposal, "to 161m") {
		t.Errorf("got %v, %v", found.Verified, err)
	}
}

func TestTheGuardOfAJVMUnderACommandLimitsWhatItHoldsOutsideItsHeap(t *testing.T) {
	found, err := verifyIn400MiB(t, bufferingJVM(0, "-Xmx42m"), commandServer, "")
	if err != nil {
		t.Fatal(err)
	}
	guard, _, err := GuardText(found.Guard[1:], nil, caseOf(t, commandServer), "")
	if err != nil || !strings.Contains(guard, "-XX:MaxDirectMemorySize=1024g") ||
		!strings.Contains(guard, "- memory_anon + shmem < 86016*KiB") { // the heap, and as much again
		t.Errorf("the guard has\n%s%v", guard, err)
	}
}

// A JVM does not start if one variable's -Xms is above the -Xmx of another.
func TestAHeapThatALaterVariableSetsIsLeftAlone(t *testing.T) {
	for _, name := range []string{"JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"} {
		p := steadyJVM(0)
		p.live = 0
		unknown := p.mustSearch(t, server+", env: {"+name+": -Xmx64m}").Unknown
		setsHeap := func(run fakeRun) bool { return hasJVMFlag(run, "-Xms") }
		if slices.ContainsFunc(p.runs, setsHeap) || !strings.Contains(unknown, "sets -Xmx64m") {
			t.Errorf("%s: got %q", name, unknown)
		}
	}
}

// The command's -Xms would keep the proof from filling the proposed heap.
func TestAHeapWhoseInitialSizeTheCommandSetsIsNotClaimed(t *testing.T) {
	found := bufferingJVM(0, "-Xms16m").mustSearch(t, server)
	if found.Proposal.Heap != 0 || !found.HeapIsUnproven || !strings.Contains(found.Unknown, "sets -Xms16m") {
		t.Errorf("got %+v and %q", found.Proposal, found.Unknown)
	}
}
