package size

import (
	"context"
	"fmt"
	"math"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const (
	// minMemoryLimit is the smallest memory limit that Docker takes.
	minMemoryLimit = 6 * mib
	// goShare leaves a tenth of the limit to what the Go runtime does not count.
	goShare = 0.9
	// minMilliCPU is the smallest quota that the kernel accepts. The other constant is the smallest CPU limit under
	// which a program starts in reasonable time.
	minMilliCPU = 10
	minCPULimit = 50
)

// A Proposal is requests and limits, with sizes in whole MiB.
type Proposal struct {
	MilliCPU      int64 `json:"cpu_request_m"`
	MemoryRequest int64 `json:"memory_request"`
	MemoryLimit   int64 `json:"memory_limit"`
	// GoMemLimit is 0 for a program that is not written in Go.
	GoMemLimit int64 `json:"gomemlimit,omitempty"`
}

func propose(u Usage, headroom float64, isGo bool) Proposal {
	size := func(bytes float64) int64 { return int64(math.Ceil(bytes*(1+headroom)/mib)) * mib }
	p := Proposal{
		MilliCPU:      max(int64(math.Ceil(u.MilliCPUP99*(1+headroom))), minMilliCPU),
		MemoryRequest: size(u.WorkingSetP99), MemoryLimit: max(size(u.WorkingSetPeak), minMemoryLimit),
	}
	if isGo {
		p.GoMemLimit = int64(goShare*float64(p.MemoryLimit)/mib) * mib
	}
	return p
}

// Flags returns the proposal as flags of docker run.
func (p Proposal) Flags() []string {
	limit := dockerSize(p.MemoryLimit)
	flags := []string{
		"--memory=" + limit, "--memory-swap=" + limit, fmt.Sprint("--cpu-shares=", model.Shares(p.MilliCPU)),
	}
	if p.GoMemLimit > 0 {
		flags = append(flags, "-e", "GOMEMLIMIT="+p.goMemLimit())
	}
	return flags
}

// Resources returns the proposal as keys of a Kubernetes container.
func (p Proposal) Resources() string {
	text := fmt.Sprintf("resources:\n  requests:\n    cpu: %dm\n    memory: %dMi\n  limits:\n    memory: %dMi\n",
		p.MilliCPU, p.MemoryRequest/mib, p.MemoryLimit/mib)
	if p.GoMemLimit > 0 {
		text += "env:\n  - name: GOMEMLIMIT\n    value: " + p.goMemLimit() + "\n"
	}
	return text
}

func (p Proposal) goMemLimit() string { return fmt.Sprint(p.GoMemLimit/mib, "MiB") }

func (p Proposal) apply(b lab.Builder) lab.Builder {
	b = withMemory(b, p.MemoryLimit)
	b.SetLimit("cpu-shares", fmt.Sprint(model.Shares(p.MilliCPU)))
	if p.GoMemLimit > 0 {
		b.SetEnv("GOMEMLIMIT", p.goMemLimit())
	}
	return b
}

// withMemory sets a memory limit with swap off, as a kubelet does.
func withMemory(b lab.Builder, limit int64) lab.Builder {
	b.SetLimit("memory", dockerSize(limit))
	b.SetLimit("memory-swap", dockerSize(limit))
	return b
}

func dockerSize(bytes int64) string {
	if bytes%mib == 0 {
		return fmt.Sprint(bytes/mib, "m")
	}
	return fmt.Sprint(bytes>>10, "k")
}

// A CPULimit is the result of a run whose CPU limit equals the request.
type CPULimit struct {
	MilliCPU int64 `json:"cpu_limit_m"`
	// Measure names what is compared: the highest percentile known, or duration_ms.
	Measure     string  `json:"measure"`
	WithoutMS   float64 `json:"without_ms"`
	WithMS      float64 `json:"with_ms,omitempty"` // 0 if it did not get that far
	ThrottledMS float64 `json:"throttled_ms"`
	Hurts       bool    `json:"hurts"`
}

func (s *Search) tryCPULimit(ctx context.Context, p Proposal, unlimited *result.Record) (*CPULimit, error) {
	c := &CPULimit{MilliCPU: max(p.MilliCPU, minCPULimit), Measure: metric.DurationMS}
	prefix := ""
	if s.load != "" {
		prefix = s.load + "."
		for _, name := range []string{metric.MaxMS, metric.P90MS, metric.P99MS} {
			if !unlimited.Observed[prefix+name].IsZero() {
				c.Measure = name
			}
		}
	}
	// Docker refuses --cpus above the host's count, but not a quota.
	b := p.apply(s.base)
	b.SetLimit("cpu-quota", fmt.Sprint(model.Quota(c.MilliCPU)))
	limited, err := s.runOnce(ctx, fmt.Sprintf("cpu=%dm", c.MilliCPU), b)
	if err != nil {
		return nil, err
	}
	c.WithoutMS, c.WithMS = unlimited.Observed[prefix+c.Measure].Float(), limited.Observed[prefix+c.Measure].Float()
	c.ThrottledMS = limited.Observed[prefix+metric.ThrottledMS].Float()
	if c.WithMS == 0 {
		c.ThrottledMS = limited.Observed[metric.ThrottledMS].Float()
	}
	if limited.Verdict == result.Error || !survived(limited) && c.ThrottledMS == 0 {
		return nil, fmt.Errorf("the run with a CPU limit of %dm went wrong: %s", c.MilliCPU, failureReason(limited))
	}
	// Without throttling, any difference is chance.
	c.Hurts = c.ThrottledMS > 0 && (!survived(limited) || c.WithMS > 1.2*c.WithoutMS+1)
	return c, nil
}
