package composecase

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
)

// A converter turns one service into a container.
type converter struct {
	project *manifest.ComposeProject
	// whole is the case that the container is for.
	whole   *lab.Builder
	service types.ServiceConfig
	// isDependency is false for the service that the case is about.
	isDependency bool

	container lab.Builder
	leftOut   []string
}

// leaveOut adds a sentence about the service.
func (c *converter) leaveOut(format string, args ...any) {
	c.leftOut = append(c.leftOut, c.service.Name+": "+fmt.Sprintf(format, args...))
}

func (c *converter) convert(aliases []string) error {
	s := c.service
	image := c.valueOf("image", s.Image)[0]
	c.container.SetImage(image)
	if s.Build != nil {
		c.leaveOut("It is not built, so the image %s runs as the engine has it.", image)
	}
	if s.Entrypoint != nil {
		c.container.SetEntrypoint(c.valueOf("entrypoint", s.Entrypoint...))
	}
	if len(s.Command) > 0 {
		c.container.SetArgs(c.valueOf("command", s.Command...))
	} else if s.Command != nil && s.Entrypoint == nil {
		c.leaveOut("Its empty command is ignored, so the image's CMD applies.")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Environment)) {
		if value := s.Environment[name]; value != nil {
			c.container.SetEnv(name, c.withVariables(c.project.VariablesInEnv(s.Name, name), *value)[0])
		}
	}
	if s.User != "" {
		c.container.SetUser(c.valueOf("user", s.User)[0])
	}
	if s.WorkingDir != "" {
		c.container.SetWorkdir(c.valueOf("working_dir", s.WorkingDir)[0])
	}
	if aliases != nil {
		c.container.SetAliases(aliases)
	}
	if command := healthCommand(s.HealthCheck); command != nil {
		c.container.SetHealthcheck(c.valueOf("healthcheck.test", command...))
		c.leaveOut("Its health check runs only while the case waits for it, and not during the load.")
	}
	c.convertLimits()
	c.convertMounts()
	c.noteNetwork()
	return c.noteOtherKeys()
}

func (c *converter) noteNetwork() {
	s := c.service
	var ports []string
	for _, port := range s.Ports {
		ports = append(ports, fmt.Sprint(port.Target))
	}
	if ports != nil {
		c.leaveOut("Its ports are not published: %s.", strings.Join(slices.Compact(ports), ", "))
	}
	if _, onDefault := s.Networks["default"]; len(s.Networks) > 1 || len(s.Networks) == 1 && !onDefault {
		c.leaveOut("Its networks are replaced by the one that all the containers share.")
	}
	if s.Hostname != "" {
		c.leaveOut("The name %s resolves, but is not its host name.", s.Hostname)
	}
}

// handledKeys are the keys of a service that a converter takes, or has a sentence of its own for.
var handledKeys = strings.Fields(`image build entrypoint command environment env_file user working_dir healthcheck
	depends_on profiles extends ports expose networks links hostname container_name volumes configs secrets tmpfs
	shm_size ulimits pids_limit mem_limit memswap_limit mem_reservation cpus cpu_period cpu_quota cpu_shares
	deploy.resources.limits.memory deploy.resources.limits.cpus deploy.resources.limits.pids
	deploy.resources.reservations.memory`)

// noteOtherKeys lists every other key that the service sets, so that a key that Compose gains is not dropped silently.
func (c *converter) noteOtherKeys() error {
	data, err := json.Marshal(c.service)
	if err != nil {
		return err
	}
	var keys map[string]any
	if err := json.Unmarshal(data, &keys); err != nil {
		return err
	}
	if others := otherKeys("", keys); others != nil {
		c.leaveOut("These keys are ignored: %s.", strings.Join(others, ", "))
	}
	return nil
}

// otherKeys returns the dotted paths of the keys that are not handled. It looks inside deploy and no other key.
func otherKeys(prefix string, keys map[string]any) []string {
	var others []string
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		path := prefix + key
		inner, isMap := keys[key].(map[string]any)
		switch {
		case keys[key] == nil || slices.Contains(handledKeys, path):
		case isMap && strings.HasPrefix(path, "deploy"):
			others = append(others, otherKeys(path+".", inner)...)
		default:
			others = append(others, path)
		}
	}
	return others
}
