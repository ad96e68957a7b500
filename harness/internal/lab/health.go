package lab

import (
	"errors"
	"fmt"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A Healthcheck is written as true or false, which is about the image's HEALTHCHECK, or as a command.
type Healthcheck struct {
	// Periodic says that the engine runs the image's HEALTHCHECK for as long as the container runs.
	Periodic bool
	// Command is what a healthy step runs in place of the image's HEALTHCHECK.
	Command []string
}

// DecodeYAML reads either form.
func (h *Healthcheck) DecodeYAML(n *yaml.Node) error {
	if n.Kind == yaml.ScalarNode {
		if err := yamltree.Decode(n, &h.Periodic); err != nil {
			return fmt.Errorf("%q is not true or false; write a command as a list, such as [redis-cli, ping]", n.Value)
		}
		return nil
	}
	if err := yamltree.Decode(n, &h.Command); err != nil {
		return err
	}
	if len(h.Command) == 0 {
		return errors.New("the healthcheck has no command; write one such as [redis-cli, ping]")
	}
	return nil
}

// RunsHealthcheck reports whether the engine is to run the image's HEALTHCHECK, if it has one.
func (c *Container) RunsHealthcheck() bool { return c.Healthcheck != nil && c.Healthcheck.Periodic }

// buildHealthy fills in a healthy step. Its Args stay nil if the command is to come from the image.
func (c *Case) buildHealthy(step *Step, s stepSpec, running map[string]bool) error {
	step.Target, step.Text = s.Healthy, s.Healthy
	if err := c.checkTarget(step.Target, running, true); err != nil {
		return err
	}
	container := c.container(step.Target)
	if container.Healthcheck != nil {
		step.Args = container.Healthcheck.Command
	}
	switch {
	case !container.HasAgent():
		return fmt.Errorf("a health check goes through the agent, and %s has init: false; remove that", step.Target)
	case step.Args == nil && container.Image == "":
		return fmt.Errorf("%s has no health check; give it one, as in healthcheck: [/api, -ping]", step.Target)
	}
	return nil
}
