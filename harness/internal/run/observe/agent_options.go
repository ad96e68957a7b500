package observe

import (
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
)

// The intervals between two samples. They are coprime with the default CPU period of 100 ms, so that samples do not
// always fall at the same point in a period.
const (
	NativeInterval   = 61 * time.Millisecond
	EmulatedInterval = 233 * time.Millisecond
)

// AgentOptions are the settings of the agent in one container.
type AgentOptions struct {
	Files             []string
	Interval, Timeout time.Duration
	// GoDebug is the workload's GODEBUG, or "" to leave that as it is.
	GoDebug string
	// Env holds the container's variables as NAME=VALUE, of which a later one replaces an earlier.
	Env []string
	// Flags are any further flags of the agent.
	Flags []string
}

// Command returns the words to put before the workload's command.
func (o AgentOptions) Command() []string {
	words := []string{
		agent.Path, "-files=" + strings.Join(o.Files, ","), "-every=" + o.Interval.String(),
		"-timeout=" + o.Timeout.String(), "-godebug=" + o.GoDebug,
	}
	if limit := o.malformedGoMemLimit(); limit != "" {
		words = append(words, "-gomemlimit="+limit)
	}
	return slices.Concat(words, o.Flags, []string{"--"})
}

// ExtraEnv returns the variables that the container has to be given after its own. The agent is a Go program, so a
// malformed GOMEMLIMIT would crash it. Such a value is turned off here, and the agent passes it on to the workload.
func (o AgentOptions) ExtraEnv() []string {
	if o.malformedGoMemLimit() == "" {
		return nil
	}
	return []string{"GOMEMLIMIT=off"}
}

func (o AgentOptions) malformedGoMemLimit() string {
	limit := ""
	for _, variable := range o.Env {
		if value, ok := strings.CutPrefix(variable, "GOMEMLIMIT="); ok {
			limit = value
		}
	}
	if _, valid := model.ParseGoMemLimit(limit); valid {
		return ""
	}
	return limit
}

// WithEnv returns variables, given as NAME=VALUE, with others that replace those of the same name.
func WithEnv(env, others []string) []string {
	env = slices.Clone(env)
	for _, other := range others {
		name, _, _ := strings.Cut(other, "=")
		env = slices.DeleteFunc(env, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
	}
	return append(env, others...)
}
