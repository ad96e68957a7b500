package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// namespaceVariable stands for the case's namespace in a query. A node can still report the pods of an earlier case.
const namespaceVariable = "$namespace"

func (s *sandbox) startPrometheus(ctx context.Context) error {
	program, err := s.manager.pool.Builder.Tools.Prometheus(ctx)
	if err == nil {
		s.prometheus, err = s.StartPrometheus(ctx, program, s.spec.ScrapeInterval.Duration)
	}
	return err
}

// promql runs a promql step. A query without exactly one number is an error, since no check could be trusted on it. So
// is a failed scrape, which leaves a gap that a check would take for the dashboard's own.
func (s *sandbox) promql(ctx context.Context, query string) (observe.StepResult, error) {
	failed, err := s.prometheus.Query(ctx, "min_over_time(up[1d]) == 0")
	if err == nil && len(failed) > 0 {
		return observe.StepResult{}, fmt.Errorf("a scrape failed or took over %v; raise cluster.scrape-interval",
			s.spec.ScrapeInterval)
	}
	var numbers []float64
	if err == nil {
		numbers, err = s.prometheus.Query(ctx, strings.ReplaceAll(query, namespaceVariable, s.namespace))
	}
	switch {
	case err != nil:
		return observe.StepResult{}, fmt.Errorf("promql: %w", err)
	case len(numbers) == 0:
		return observe.StepResult{}, errors.New("the query matches no series; check its labels, or hold until " +
			"there have been two scrapes")
	case len(numbers) > 1:
		return observe.StepResult{}, fmt.Errorf("the query gives %d series; combine them with max or sum", len(numbers))
	case math.IsNaN(numbers[0]) || math.IsInf(numbers[0], 0):
		return observe.StepResult{}, fmt.Errorf("the query gives %v; check what it divides by", numbers[0])
	}
	r := observe.NewStepResult(true, metric.Num(numbers[0]).String())
	r.Values[metric.QueryValue] = metric.Num(numbers[0])
	return r, nil
}
