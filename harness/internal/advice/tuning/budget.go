package tuning

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

const mib = 1 << 20

// maxBytes bounds every size, so that sums cannot overflow.
const maxBytes = 1 << 50

func bytesOf(number, unit float64) int64 { return int64(min(number*unit, maxBytes)) }

// A Part is an amount of memory that a setting allows.
type Part struct {
	// What names it, as in "heap".
	What  string `json:"what"`
	Bytes int64  `json:"bytes"`
	// Allowance is for what each process keeps beside it.
	Allowance int64 `json:"allowance,omitempty"`
	Processes int   `json:"processes"`

	// setting gives its size, and is empty if that is a default.
	setting Word
	// condition says when it applies, if it may not.
	condition string
	// remark says what is surprising about its setting.
	remark string
	kind   *partKind
	// resize returns the fix that gives it a number of MiB. It is nil if no setting can.
	resize func(mebibytes int64) string
}

// A partKind holds what goes with one runtime's heap or cache.
type partKind struct {
	// tooLarge is the rule for a part that cannot fit by itself.
	tooLarge finding.Name
	// least is what the smallest program was measured to need beside it, and usual is the least allowance to make.
	least, usual int64
	// percent is the share of the memory limit to advise.
	percent int64
	// under returns the kind under another memory limit. It is nil if the limit makes no difference.
	under func(limit int64) *partKind
}

// maxHeapPercent is the most of a memory limit that a heap or a cache may take. Go's guide to its collector asks for 5
// to 10% of room, and the others need more. With 92%, a heap of 90% still fits when it is rounded up.
const maxHeapPercent = 92

func (k *partKind) allowance(bytes int64) int64 {
	return max(k.usual, bytes*(100-maxHeapPercent)/maxHeapPercent)
}

// largest returns the largest size that fits in some room with its allowance.
func (k *partKind) largest(room int64) int64 { return min(room-k.usual, room*maxHeapPercent/100) }

// advised returns the size to advise for some room, in MiB.
func (k *partKind) advised(room int64) int64 { return min(room*k.percent/100, k.largest(room)) / mib }

func (k *partKind) part(what string, bytes int64, setting Word, resize func(int64) string) Part {
	return Part{
		What: what, Bytes: bytes, Allowance: k.allowance(bytes), Processes: 1, setting: setting, kind: k,
		resize: resize,
	}
}

// Files returns the part for a tmpfs or for shared memory.
func Files(what string, bytes int64, at finding.Place) Part {
	return Part{What: what, Bytes: min(bytes, maxBytes), Processes: 1, setting: Word{At: at}}
}

// IsFiles reports whether Files made the part.
func (p Part) IsFiles() bool { return p.kind == nil }

func (p Part) total() int64 { return bytesOf(float64(p.Processes), float64(p.Bytes+p.Allowance)) }

// A Budget is the memory that a container's settings allow it.
type Budget struct {
	Parts []Part `json:"parts"`
	// NotCounted names what also takes memory, and has no size here.
	NotCounted []string `json:"not_counted,omitempty"`
}

// Add adds the parts of another budget.
func (b *Budget) Add(other Budget) {
	b.Parts = append(b.Parts, other.Parts...)
	for _, text := range other.NotCounted {
		if !slices.Contains(b.NotCounted, text) {
			b.NotCounted = append(b.NotCounted, text)
		}
	}
}

// Total returns the sum of the parts, with their allowances.
func (b Budget) Total() (total int64) {
	for _, p := range b.Parts {
		total = min(total+p.total(), maxBytes)
	}
	return total
}

// Sum returns the budget as a sum, such as "5 × 160 MiB heap + 160 MiB of overhead = 960 MiB".
func (b Budget) Sum() string {
	var terms []string
	var allowance int64
	for _, p := range b.Parts {
		term := render.Size(p.Bytes) + " " + p.What
		if p.Processes > 1 {
			term = fmt.Sprint(p.Processes, " × ", term)
		}
		if p.setting.Text != "" {
			term += fmt.Sprintf(" (%.60s%s)", p.setting.Text, p.remark)
		}
		if p.condition != "" {
			term += ", " + p.condition + ","
		}
		terms, allowance = append(terms, term), allowance+bytesOf(float64(p.Processes), float64(p.Allowance))
	}
	if allowance > 0 {
		terms = append(terms, render.Size(allowance)+" of overhead")
	}
	return strings.Join(terms, " + ") + " = " + render.Size(b.Total())
}

// String returns the sum, and what it leaves out.
func (b Budget) String() string {
	if b.NotCounted == nil {
		return b.Sum()
	}
	return b.Sum() + ", not counting " + render.List(b.NotCounted)
}

// largestPart returns the index of the part that takes the most, of those that a setting can change if there are any.
func (b Budget) largestPart() int {
	largest := 0
	for i, p := range b.Parts {
		other := b.Parts[largest]
		if canResize := p.resize != nil; canResize && other.resize == nil ||
			canResize == (other.resize != nil) && p.total() > other.total() {
			largest = i
		}
	}
	return largest
}

// Judge compares the budget with the memory limit or, if there is none, with the request.
func (b Budget) Judge(l Limits) []finding.Finding {
	if b.Parts == nil {
		return nil
	}
	p := b.Parts[b.largestPart()]
	var f finding.Finding
	switch limit := render.Size(l.Memory); {
	case l.Memory == 0 && l.MemoryRequest > 0 && p.kind != nil && p.Bytes*int64(p.Processes) > l.MemoryRequest:
		return []finding.Finding{finding.HeapAboveRequest.New("its %s can grow to %s with a memory request of %s and "+
			"no limit, so the scheduler overpacks the node, and the kubelet evicts this pod early", p.What,
			render.Size(p.Bytes), render.Size(l.MemoryRequest)).At(p.setting.At).WithEvidence("%s", b).
			WithFix("raise the memory request to %dMi", mebibytesAbove(b.Total()))}
	case l.Memory == 0 || b.Total() <= l.Memory:
		return nil
	case p.kind == goHeap && p.Bytes+p.Allowance > l.Memory:
		f = finding.GoMemLimitHigh.New("%s is %.0f%% of the memory limit, which leaves too little room, so the kernel "+
			"can kill the program before the collector holds it back", p.setting.Text,
			100*float64(p.Bytes)/float64(l.Memory))
	case p.kind != nil && p.setting.Text != "" && p.condition == "" && p.Bytes+p.kind.least > l.Memory+l.Swap:
		f = p.kind.tooLarge.New("%.60s lets the %s grow to %s under a memory limit of %s, so the kernel kills the "+
			"program when that fills", p.setting.Text, p.What, render.Size(p.Bytes), limit)
	default:
		f = finding.MemoryBudget.New("its settings allow %s under a memory limit of %s, so the kernel can kill it "+
			"under load", render.Size(b.Total()), limit)
		if l.Swap > 0 {
			f.Text += ", or swap it out if the machine has swap"
		}
	}
	return []finding.Finding{f.At(p.setting.At).WithEvidence("%s", b).WithFix("%s", b.fix(l.Memory))}
}

// JudgePod compares the budgets of a pod's containers, added up, with the pod's own limit.
func (b Budget) JudgePod(limit int64) []finding.Finding {
	if b.Total() <= limit {
		return nil
	}
	return []finding.Finding{finding.MemoryBudget.New("the settings of the pod's containers allow %s under the pod's "+
		"memory limit of %s, so the kernel can kill one of them under load", render.Size(b.Total()),
		render.Size(limit)).
		WithEvidence("%s", b).WithFix("raise the pod's memory limit to %dMi, or lower those settings",
		mebibytesAbove(b.Total()))}
}

func mebibytesAbove(bytes int64) int64 { return (bytes + mib - 1) / mib }

// minAdvised is the smallest heap or cache to advise, in MiB.
const minAdvised = 8

// fix says how to bring the budget under a limit. It shrinks the largest part if that is enough, or else each part that
// can be, in proportion.
func (b Budget) fix(limit int64) string {
	i := b.largestPart()
	largest := b.Parts[i]
	if room := limit - (b.Total() - largest.total()); largest.resize != nil && room >= limit/2 {
		if size := largest.kind.advised(room / int64(largest.Processes)); size >= minAdvised {
			return largest.resize(size)
		}
	}
	if fixes := b.shrinkAll(limit); fixes != nil {
		return strings.Join(fixes, ", and ")
	}
	// A default heap grows with the limit, so it has to be set too.
	raise := fmt.Sprintf("raise the memory limit to %d MiB", mebibytesAbove(b.limitThatFits()))
	if largest.resize != nil && !absoluteSize.MatchString(largest.setting.Text) {
		raise += ", and " + largest.resize(largest.Bytes/mib)
	}
	return raise
}

// limitThatFits returns a memory limit that holds the budget, whose allowances may grow with that limit.
func (b Budget) limitThatFits() int64 {
	b.Parts = slices.Clone(b.Parts)
	for limit := b.Total(); ; limit = b.Total() {
		for i, p := range b.Parts {
			if p.kind != nil && p.kind.under != nil {
				b.Parts[i].Allowance = p.kind.under(mebibytesAbove(limit) * mib).allowance(p.Bytes)
			}
		}
		if b.Total() <= limit {
			return limit
		}
	}
}

// absoluteSize matches a setting whose size does not follow the memory limit.
var absoluteSize = regexp.MustCompile(`^-X?m|(?i:size|limit|buffers)=|^--maxmemory|^-B`)

// shrinkAll returns the fixes that share the limit out among the parts that can be resized, or nil if none would do.
func (b Budget) shrinkAll(limit int64) []string {
	room, flexible := limit, int64(0)
	for _, p := range b.Parts {
		if p.resize == nil {
			room -= p.total()
		} else {
			flexible += p.total()
		}
	}
	var fixes []string
	for _, p := range b.Parts {
		if p.resize == nil {
			continue
		}
		share := float64(room) * float64(p.Bytes+p.Allowance) / float64(flexible)
		size := p.kind.advised(int64(share))
		if size < minAdvised {
			return nil
		}
		fixes = append(fixes, p.resize(size))
	}
	return fixes
}

// LargestHeap returns the largest heap that passes under a memory limit, in bytes.
func (r Runtime) LargestHeap(limit int64) int64 {
	return map[Runtime]*partKind{Go: goHeap, JVM: jvmHeap, Node: nodeHeap(limit, 0)}[r].largest(limit)
}
