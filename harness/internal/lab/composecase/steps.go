package composecase

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
)

// Docker's defaults for a health check.
const (
	defaultHealthInterval = 30 * time.Second
	defaultHealthTimeout  = 30 * time.Second
	defaultHealthRetries  = 3
)

// minHealthWait leaves a healthy step the time for its own checks, however short the service's intervals are.
const minHealthWait = 15 * time.Second

// startOrder appends a service to ordered, after whatever it depends on. The loader has refused any cycle.
func startOrder(project *types.Project, name string, ordered []types.ServiceConfig) []types.ServiceConfig {
	service, exists := project.Services[name] // an optional dependency need not
	if !exists || hasService(ordered, name) {
		return ordered
	}
	for _, dependency := range slices.Sorted(maps.Keys(service.DependsOn)) {
		ordered = startOrder(project, dependency, ordered)
	}
	return append(ordered, service)
}

// startSteps returns steps that start each service once its dependencies meet their conditions. They end by waiting for
// the health check of the last service, if the project gives it one.
func startSteps(project *types.Project, services []types.ServiceConfig) ([]lab.Builder, error) {
	type wait struct{ service, condition string }
	waited := map[wait]bool{}
	var steps []lab.Builder
	for _, s := range services {
		for _, name := range slices.Sorted(maps.Keys(s.DependsOn)) {
			w := wait{name, s.DependsOn[name].Condition}
			dependency, exists := project.Services[name]
			if !exists || waited[w] {
				continue
			}
			waited[w] = true
			switch w.condition {
			case types.ServiceConditionHealthy:
				if isDisabled(dependency.HealthCheck) {
					return nil, fmt.Errorf("%s waits until %s is healthy, but its health check is disabled; enable "+
						"that, or use the condition service_started", s.Name, name)
				}
				steps = append(steps, healthyStep(dependency))
			case types.ServiceConditionCompletedSuccessfully:
				steps = append(steps, lab.CompletedStep(ContainerName(name)))
			}
		}
		steps = append(steps, lab.StartStep(ContainerName(s.Name)))
	}
	if last := services[len(services)-1]; last.HealthCheck != nil && !isDisabled(last.HealthCheck) {
		steps = append(steps, healthyStep(last))
	}
	return steps, nil
}

func isDisabled(health *types.HealthCheckConfig) bool {
	return health != nil && (health.Disable || len(health.Test) > 0 && health.Test[0] == "NONE")
}

// healthCommand returns the command of a service's own health check, or nil if it has none.
func healthCommand(health *types.HealthCheckConfig) []string {
	switch {
	case health == nil || isDisabled(health) || len(health.Test) < 2:
		return nil
	case health.Test[0] == "CMD-SHELL":
		return []string{"/bin/sh", "-c", health.Test[1]}
	}
	return health.Test[1:]
}

// healthyStep waits for as long as Docker could take to call the service unhealthy.
func healthyStep(service types.ServiceConfig) lab.Builder {
	var health types.HealthCheckConfig
	if service.HealthCheck != nil {
		health = *service.HealthCheck
	}
	retries := uint64(defaultHealthRetries)
	if health.Retries != nil {
		retries = *health.Retries
	}
	attempt := orDefault(health.Interval, defaultHealthInterval) + orDefault(health.Timeout, defaultHealthTimeout)
	seconds := orDefault(health.StartPeriod, 0).Seconds() + float64(retries)*attempt.Seconds()

	step := lab.HealthyStep(ContainerName(service.Name))
	step.SetTimeout(max(time.Duration(min(seconds, caseTimeout.Seconds()))*time.Second, minHealthWait))
	return step
}

func orDefault(given *types.Duration, otherwise time.Duration) time.Duration {
	if given == nil {
		return otherwise
	}
	return time.Duration(*given)
}
