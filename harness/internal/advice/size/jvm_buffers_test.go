package size

import (
	"errors"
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

func TestVerifyFailsAJVMThatSaysItsDirectBuffersRanOut(t *testing.T) {
	p := bufferingJVM(0, "-Xmx64m").andThen(func(_ fakeRun, r *result.Record) {
		r.Containers[0].Output = "java.lang.OutOfMemoryError: Direct buffer memory"
	})
	if found, err := verifyIn400MiB(t, p, server, ""); found.Verified || !errors.As(err, new(FailureError)) {
		t.Errorf("got %v, %v", found.Verified, err)
	}
}

func TestTheGuardOfAJVMUnderACommandLimitsWhatItHoldsOutsideItsHeap(t *testing.T) {
	found, err := verifyIn400MiB(t, bufferingJVM(0, "-Xmx64m"), commandServer, "")
	if err != nil {
		t.Fatal(err)
	}
	guard, _, err := GuardText(found.Guard[1:], nil, caseOf(t, commandServer), "")
	if err != nil || !strings.Contains(guard, "- memory_anon < 131072*KiB") { // the heap, and as much again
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
