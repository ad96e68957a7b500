package size

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/runtimes"
)

// The variables that carry heap settings.
const (
	goVariable   = "GOMEMLIMIT"
	jvmVariable  = "JAVA_TOOL_OPTIONS"
	nodeVariable = "NODE_OPTIONS"
)

const (
	// goShare leaves a tenth of the limit to what the Go runtime does not count.
	goShare = 0.9
	// nodeReserve is for Node's young generation, of up to 48 MiB, and for what is outside its heap.
	nodeReserve = 64 * mib
	// minHeap is above the smallest heap that a JVM and Node accept.
	minHeap = 4 * mib
)

// A heapRule says which heap setting goes with a memory limit.
type heapRule struct {
	runtime tuning.Runtime
	// ownFlag is a heap flag that the runtime's variable cannot override, so the heap is left alone.
	ownFlag string
	// options is the value that the runtime's variable already has. The heap flags go after it, where they win.
	options string
	// given is that value before any flag was taken out of it.
	given string
	// jvmReserve is the memory that a JVM needs outside its heap, or 0 if that has not been measured.
	jvmReserve int64
	// containerEnv holds the variables of the image and of the case.
	containerEnv map[string]string
}

func newHeapRule(runtime tuning.Runtime, c result.Container, env map[string]string) heapRule {
	rule := heapRule{runtime: runtime, containerEnv: map[string]string{}}
	for _, variable := range c.ImageEnv {
		name, value, _ := strings.Cut(variable, "=")
		rule.containerEnv[name] = value
	}
	maps.Copy(rule.containerEnv, env)
	rule.ownFlag = runtimes.OwnHeapFlag(rule.withJVMVariables(c, nil))
	rule.options = rule.containerEnv[rule.variable()]
	rule.given = rule.options
	// Node's percentage wins wherever it stands, so a flag that would beat the proposed one is taken out.
	ours := rule.flagIn(heapRule{runtime: runtime}.env(mib)[rule.variable()])
	for rule.growsIntoLimit() && rule.flagIn(rule.options+" "+ours) != ours {
		words := strings.Fields(strings.ReplaceAll(rule.options, "percentage ", "percentage="))
		winner := rule.flagIn(rule.options + " " + ours)
		rest := slices.DeleteFunc(slices.Clone(words), func(word string) bool {
			return strings.Trim(word, `"'`) == winner
		})
		if len(rest) == len(words) {
			break
		}
		rule.options = strings.Join(rest, " ")
	}
	return rule
}

// pickedUp matches the line in which a starting JVM prints one of its variables.
var pickedUp = regexp.MustCompile(`Picked up (JAVA_TOOL_OPTIONS|JDK_JAVA_OPTIONS|_JAVA_OPTIONS): ([^\r\n]*)`)

// withJVMVariables fills in the variables of a JVM that changed its user, which hides them. They are what it printed,
// or else those of its container and the ones that a run added.
func (h heapRule) withJVMVariables(c result.Container, added map[string]string) result.Container {
	c.Programs = slices.Clone(c.Programs)
	for i, p := range c.Programs {
		if !p.Hidden || runtimes.Of(p) != tuning.JVM {
			continue
		}
		env := maps.Clone(h.containerEnv)
		maps.Copy(env, added)
		for _, match := range pickedUp.FindAllStringSubmatch(c.Output, -1) {
			env[match[1]] = match[2]
		}
		c.Programs[i].Env = env
	}
	return c
}

// flagIn returns the flag that decides the heap, given the value of the runtime's variable.
func (h heapRule) flagIn(value string) string {
	return tuning.Process{Runtime: h.runtime, Env: tuning.Known(map[string]string{h.variable(): value})}.HeapFlag()
}

// lowestLimit returns the lowest memory limit under which tuning passes the smallest heap.
func (h heapRule) lowestLimit() int64 {
	limit := int64(minMemoryLimit)
	for h.size(limit) > 0 && h.runtime.LargestHeap(limit) < minHeap {
		limit += mib
	}
	return limit
}

func (h heapRule) variable() string {
	switch h.runtime {
	case tuning.Go:
		return goVariable
	case tuning.JVM:
		return jvmVariable
	case tuning.Node:
		return nodeVariable
	}
	return ""
}

// growsIntoLimit reports whether the runtime takes more memory where there is more, so that growth shows no leak.
func (h heapRule) growsIntoLimit() bool {
	return h.runtime == tuning.JVM || h.runtime == tuning.Node
}

// overridden says why a run may not have had the heap size that it was given, or returns "".
func (h heapRule) overridden(c result.Container, heap int64) string {
	if h.ownFlag != "" {
		return fmt.Sprintf("it sets %s outside %s", h.ownFlag, h.variable())
	}
	p, found := h.mainProgram(c)
	if !found || !h.growsIntoLimit() {
		return ""
	}
	switch flag := runtimes.ProcessOf(p).HeapFlag(); {
	case p.Hidden:
		return "it changed its user, which hides whether " + h.variable() + " reached it"
	case flag == "":
		return "its start script drops " + h.variable()
	case flag != h.flagIn(heapRule{runtime: h.runtime}.env(heap)[h.variable()]):
		return "its start script or another variable sets " + flag
	}
	return ""
}

// mainProgram returns the largest of a container's programs that has the runtime.
func (h heapRule) mainProgram(c result.Container) (result.Program, bool) {
	for _, p := range runtimes.ByWeight(c) {
		if runtimes.Of(p) == h.runtime {
			return p, true
		}
	}
	return result.Program{}, false
}

// scaleReserve gives the memory outside a JVM's heap its share of a higher limit.
func (h *heapRule) scaleReserve(factor float64) { h.jvmReserve = int64(factor * float64(h.jvmReserve)) }

// size returns the heap for a memory limit in whole MiB, or 0 if the program gets no heap setting.
func (h heapRule) size(limit int64) int64 {
	var heap int64
	switch {
	case h.variable() == "" || h.ownFlag != "":
		return 0
	case h.runtime == tuning.Go:
		heap = int64(goShare * float64(limit))
	case h.runtime == tuning.Node:
		heap = max(limit/2, limit-limit/10-nodeReserve)
	case h.jvmReserve > 0:
		// What a JVM keeps outside its heap grows with the heap.
		heap = min(limit-h.jvmReserve, limit-limit/10)
	default:
		heap = limit / 2
	}
	return max(min(heap, h.runtime.LargestHeap(limit))/mib*mib, minHeap)
}

// env returns the variable that sets a heap of this size, or nil.
func (h heapRule) env(heap int64) map[string]string {
	var flags string
	switch {
	case heap == 0:
		return nil
	case h.runtime == tuning.Go:
		return map[string]string{goVariable: fmt.Sprint(heap/mib, "MiB")}
	case h.runtime == tuning.Node:
		flags = fmt.Sprint("--max-old-space-size=", heap/mib)
	default:
		// A heap that is touched at the start is charged in full. Otherwise a short run would prove nothing of the day
		// on which the heap has filled. A JVM that goes on after an OutOfMemoryError would hide that.
		flags = fmt.Sprintf("-Xms%dm -Xmx%[1]dm -XX:+AlwaysPreTouch -XX:+ExitOnOutOfMemoryError", heap/mib)
	}
	return map[string]string{h.variable(): appendFlags(h.options, flags)}
}

// appendFlags keeps the options as they are, spaces too, so that a saved lab can put a variable in their place.
func appendFlags(options, flags string) string {
	if options == "" {
		return flags
	}
	return options + " " + flags
}
