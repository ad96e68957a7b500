package size

import (
	"errors"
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
		if m := maxHeap.FindAllStringSubmatch(options+" "+strings.Join(flags, " "), -1); m != nil {
			heap, _ = strconv.ParseInt(m[len(m)-1][1], 10, 64)
			heap *= mib
		}
		held := p.needs + p.live
		if hasJVMFlag(run, "-XX:+AlwaysPreTouch") {
			held = p.needs + heap
		}
		if buffer <= heap || hasJVMFlag(run, "-XX:MaxDirectMemorySize=") {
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

func TestAProposalSaysThatAJVMsOwnHeapMayNotAllowForDirectBuffers(t *testing.T) {
	for keys, want := range map[string]bool{commandServer: true, server: false} {
		unknown := bufferingJVM(0, "-Xmx64m").mustSearch(t, keys).Unknown
		if strings.Contains(unknown, "direct buffers") != want {
			t.Errorf("%s: got %q", keys, unknown)
		}
	}
}

func TestVerifyGivesNoYesToAHeapWhoseLackOfDirectBuffersACommandWouldNotShow(t *testing.T) {
	for _, test := range []struct {
		keys, command, variable string
		bufferMiB               int64
		wantRemedy              string
	}{
		{commandServer, "", "-Xmx32m", 0, "to 46m"},
		{commandServer, "", "-Xmx64m", 200, "to 276m"},
		{commandServer, "-Xmx64m", "-Down=1", 100, "to 161m"},
		{commandServer, "-Xmx161m", "-Down=1", 100, ""},
		{commandServer, "-Xmx64m", "-XX:MaxDirectMemorySize=161m", 100, ""},
		{server, "", "-Xmx32m", 0, ""},
	} {
		s := bufferingJVM(test.bufferMiB*mib, strings.Fields(test.command)...).
			newSearch(t, test.keys+", env: {JAVA_TOOL_OPTIONS: '"+test.variable+"'}")
		s.Present, s.Verify = &result.Resources{MemoryLimit: 400 * mib}, true
		found, err := s.Run(t.Context())
		isRefusal := errors.As(err, new(refusal)) && strings.Contains(err.Error(), test.wantRemedy)
		if found.Verified != (test.wantRemedy == "") || isRefusal == found.Verified {
			t.Errorf("%+v: got %v, %v", test, found.Verified, err)
		}
	}
}
