//go:build integration && slow

package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning/tuningtest"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// randomSettings returns a real runtime with flags, variables and a limit. Sizes are from a third to twice the limit.
func randomSettings(random *rand.Rand) tuningtest.Settings {
	limit := 96 + random.Int64N(420)
	size := func() int64 { return int64(float64(limit) * math.Pow(6, random.Float64()) / 3) }
	var line string
	switch kind := random.IntN(13); {
	case kind < 7:
		flag := func() string {
			return pick(random, fmt.Sprintf("-Xmx%dm", size()), fmt.Sprintf("-Xmx%dm", size()),
				fmt.Sprintf("-XX:MaxHeapSize=%dm", size()), fmt.Sprintf("-Xms%dm", size()),
				fmt.Sprintf("-XX:MaxRAMPercentage=%d.0", 40+random.IntN(61)), fmt.Sprintf("-XX:MaxRAM=%dm", 4*size()),
				"-XX:+UseG1GC", "-XX:+UseParallelGC")
		}
		variable := pick(random, "JAVA_TOOL_OPTIONS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS",
			"JAVA_OPTS")
		line = fmt.Sprint(pick(random, "", fmt.Sprintf("%s=-Xmx%dm ", variable, size())),
			pick(random, java8, java17, java25),
			" ", pick(random, "", flag(), flag()), fillJava, " ", pick(random, "", "", flag()))
	case kind < 12:
		node, flags := pick(random, node18, node22, node24), []string{"", fmt.Sprint("--max-old-space-size=", size()),
			fmt.Sprint("--max_old_space_size=", size()), fmt.Sprint("--max-heap-size=", size())}
		if node != node18 {
			flags = append(flags, fmt.Sprint("--max-old-space-size-percentage=", 40+random.IntN(61)))
		}
		line = fmt.Sprint(pick(random, "", fmt.Sprintf("NODE_OPTIONS=--max-old-space-size=%d ", size())), node, " ",
			pick(random, flags...), fillNode, " ", pick(random, "", "", flags[1]))
	default:
		line = pick(random, "", fmt.Sprintf("DOTNET_GCHeapHardLimit=%x", size()<<20),
			fmt.Sprintf("DOTNET_GCHeapHardLimitPercent=%x", 40+random.IntN(60))) + fillDotNet
	}
	return settingsOf(line, limit)
}

// wantTheRealHeap compares explain's heap with the one that the runtime printed for check-image.
func wantTheRealHeap(t *testing.T, s tuningtest.Settings, explained, checked answer) {
	if checked.HeapLimit == 0 || explained.Budget.Parts == nil {
		return
	}
	// A runtime rounds its heap, and Node adds its young generation. Under both of V8's flags that can be large.
	const rounding = 8 << 20
	excess := explained.Budget.Parts[0].Bytes - checked.HeapLimit
	mayBeUnread := s.Env["JAVA_OPTS"]+s.Env["JDK_JAVA_OPTIONS"] != ""
	if excess < -rounding || excess > rounding && !mayBeUnread {
		t.Errorf("%v: explain has %s, and the runtime a heap of %d MiB", s, explained.Budget, checked.HeapLimit>>20)
	}
	if !mayBeUnread && explained.first().Rule != checked.first().Rule && min(explained.code, checked.code) == 0 &&
		checked.code != 3 && excess == 0 {
		t.Errorf("%v: explain found %+v, and check-image %+v", s, explained.first(), checked.first())
	}
}

func TestSweep(t *testing.T) {
	const combinations = 120
	loadRuntimesImage(t)
	image, random := runtimesImage, rand.New(rand.NewPCG(27, 1))
	var mu sync.Mutex
	var killed, unforeseen, errorsFound, survived int
	t.Run("all", func(t *testing.T) {
		for range combinations {
			s := randomSettings(random)
			t.Run("one", func(t *testing.T) {
				t.Parallel()
				explained, checked := explainSettings(t, image, s, ""), checkSettings(t, image, s, "")
				wantTheRealHeap(t, s, explained, checked)
				r := runFilled(t, programProof{}, image, s)
				wasKilled := wasOOMKilled(r.Observed)
				didWork := r.Observed["exit_code"] == metric.Num(0) ||
					strings.Contains(r.Containers[0].Output, "out of memory")

				mu.Lock()
				defer mu.Unlock()
				if wasKilled {
					killed++
				}
				for _, a := range []answer{explained, checked} {
					couldNotTell := slices.ContainsFunc(a.Findings, func(f finding.Finding) bool {
						return f.Rule == finding.NotChecked
					})
					if (wasKilled || !didWork) && a.first().Rule == "" && !couldNotTell {
						unforeseen++
						t.Errorf("%v ended as %v, with no finding\n%s", s, r.Observed["outcome"],
							r.Containers[0].Output)
					}
					if a.first().Severity == finding.Error {
						errorsFound++
						if !wasKilled && didWork {
							survived++
							t.Logf("%v survived %s", s, a.first().Text)
						}
					}
				}
			})
		}
	})
	t.Logf("of %d programs, %d were killed, with %d findings missing; of %d errors, %d were about one that survived",
		combinations, killed, unforeseen, errorsFound, survived)
	if killed < combinations/5 || survived*10 > errorsFound {
		t.Fail()
	}
}
