package size

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/rogpeppe/go-internal/diff"
	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest/edit"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A Place is where a container is written: a service of a Compose file, or a container of a manifest.
type Place struct {
	File    string
	Service string
	// Container and Line are those of a manifest's container.
	Container string
	Line      int
	// Present holds the values in force, wherever they are written.
	Present result.Resources
	// HasUnreadEnv says that the container takes variables from a Secret or a ConfigMap that is not in the file.
	HasUnreadEnv bool

	// data is the file as it was when it was checked.
	data []byte
}

// Check returns an error if a proposal could not be written, so that no time is spent on finding one.
func (p *Place) Check() (err error) {
	if p.data, err = yamltree.ReadFile(p.File, manifest.MaxSize); err != nil {
		return err
	}
	if info, err := os.Stat(p.File); err != nil || info.Mode().Perm()&0o200 == 0 {
		return fmt.Errorf("--write: %s is read-only; make it writable, or leave --write out", p.File)
	}
	if other := manifest.NotMerged(p.File); other != "" && p.Service != "" {
		return fmt.Errorf("--write: %s may be overridden, so leave --write out. %s", p.File, other)
	}
	for name, value := range p.Present.Env {
		if !strings.Contains(string(p.data), value) {
			return fmt.Errorf(
				"--write: the value of %s comes from outside %s, and may hold a secret; leave --write out, "+
					"and add the proposed flags where it is set", name, p.File)
		}
	}
	_, err = p.patched(result.Resources{MilliCPU: 1, CPULimit: p.Present.CPULimit, MemoryRequest: mib,
		MemoryLimit: mib})
	return err
}

// heapFlag matches the flags that a proposal sets. Of two that are the same, the later wins.
var heapFlag = regexp.MustCompile(`^(--max-old-space-size=|-Xm[sx]|-XX:\+(AlwaysPreTouch|ExitOnOutOfMemoryError))`)

// withoutReplacedFlags keeps a variable from growing each time that a proposal is written.
func withoutReplacedFlags(value string) string {
	words, seen := strings.Split(value, " "), map[string]bool{}
	for i := len(words) - 1; i >= 0; i-- {
		flag := heapFlag.FindString(words[i])
		if seen[flag] {
			words = slices.Delete(words, i, i+1)
		}
		seen[flag] = flag != ""
	}
	return strings.Join(words, " ")
}

// Write puts a proposal into the file that was checked, and returns the lines that have changed, as diff marks them.
func (p *Place) Write(proposed result.Resources) (string, error) {
	proposed.Env = maps.Clone(proposed.Env)
	for name, value := range proposed.Env {
		if _, isSet := p.Present.Env[name]; p.HasUnreadEnv && !isSet {
			return "", fmt.Errorf("--write: a new %s would hide one that %s may take from a Secret or a ConfigMap; "+
				"add the proposal yourself", name, p.Container)
		}
		proposed.Env[name] = withoutReplacedFlags(value)
	}
	after, err := p.patched(proposed)
	if err != nil {
		return "", err
	}
	if now, _ := os.ReadFile(p.File); string(now) != string(p.data) { // one that has gone has changed too
		return "", fmt.Errorf("--write: %s has changed during the search; copy the proposal into it", p.File)
	}
	if string(after) == string(p.data) {
		return "It had these values already.", nil
	}
	// The lines around a change may hold another container's secrets.
	var changes strings.Builder
	for line := range strings.Lines(string(diff.Diff(p.File, p.data, p.File, after))) {
		if strings.IndexAny(line, "+-") == 0 {
			changes.WriteString(strings.TrimRight(line, "\r\n") + "\n")
		}
	}
	return changes.String(), replaceFile(p.File, after)
}

// replaceFile replaces a file in one step, so that a full disk cannot leave half of it.
func replaceFile(name string, data []byte) error {
	name, err := filepath.EvalSymlinks(name)
	if err != nil {
		return err
	}
	return renameio.WriteFile(name, data, 0o666, renameio.WithTempDir(filepath.Dir(name)))
}

func (p *Place) patched(proposed result.Resources) ([]byte, error) {
	file, err := edit.Open(p.data, func(path []string, mapping *yaml.Node) bool {
		if p.Service != "" {
			return len(path) == 2 && path[0] == "services" && path[1] == p.Service
		}
		name := yamltree.Get(mapping, "name")
		return len(path) > 1 && strings.HasSuffix(strings.ToLower(path[len(path)-2]), "containers") &&
			mapping.Line == p.Line && name != nil && name.Value == p.Container
	})
	if err == nil && p.Service != "" {
		err = p.patchService(file, proposed)
	} else if err == nil {
		err = p.patchContainer(file, proposed)
	}
	if err != nil {
		return nil, fmt.Errorf("--write: %w; leave --write out, and copy the proposal yourself",
			yamltree.In(p.File, err))
	}
	return file.Bytes(), nil
}

// requireNoVariable returns an error if the value at a path is filled in from elsewhere.
func requireNoVariable(file *edit.File, path ...string) error {
	if n := file.Get(path...); n != nil && strings.Contains(strings.ReplaceAll(n.Value, "$$", ""), "$") {
		return yamltree.Errorf(n.Line, "the value %q comes from a variable", n.Value)
	}
	return nil
}

func set(file *edit.File, value string, path ...string) error {
	return cmp.Or(requireNoVariable(file, path...), file.Set(value, path...))
}

func (p *Place) patchContainer(file *edit.File, r result.Resources) error {
	err := cmp.Or(
		set(file, fmt.Sprint(r.MilliCPU, "m"), "resources", "requests", "cpu"),
		set(file, inMiB(r.MemoryRequest, "Mi"), "resources", "requests", "memory"),
		set(file, inMiB(r.MemoryLimit, "Mi"), "resources", "limits", "memory"),
	)
	if r.CPULimit > 0 && r.CPULimit != p.Present.CPULimit {
		err = cmp.Or(err, set(file, fmt.Sprint(r.CPULimit, "m"), "resources", "limits", "cpu"))
	}
	for name, value := range r.Env {
		err = cmp.Or(err, setPodVariable(file, name, value))
	}
	return err
}

func setPodVariable(file *edit.File, name, value string) error {
	items := yamltree.Items(file.Get("env"))
	for i := len(items) - 1; i >= 0; i-- { // the last of a name counts
		if own := yamltree.Get(items[i], "name"); own == nil || own.Value != name {
			continue
		}
		if from := yamltree.Get(items[i], "valueFrom"); from != nil {
			return yamltree.Errorf(from.Line, "%s takes its value from elsewhere", name)
		}
		return set(file, value, "env", strconv.Itoa(i), "value")
	}
	return file.Append(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{
		textNode("name"), textNode(name), textNode("value"), textNode(value),
	}}, "env")
}

func textNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

// patchService sets each limit under the keys that the service already uses for it.
func (p *Place) patchService(file *edit.File, r result.Resources) error {
	if extends := file.Get("extends"); extends != nil {
		return yamltree.Errorf(extends.Line, "the service extends another, whose limits would be merged with its own")
	}
	hasDeployLimits := file.Get("deploy", "resources", "limits") != nil
	// Compose refuses a service whose two keys for one limit differ.
	setEither := func(value, key, underDeploy string, isInForce bool, change func(string, ...string) error) error {
		deployPath := strings.Split("deploy.resources."+underDeploy, ".")
		hasKey, hasDeployKey := file.Get(key) != nil, file.Get(deployPath...) != nil
		var err error
		if isInForce && !hasKey && !hasDeployKey {
			return errors.New("the service takes " + key + " or " + underDeploy + " from an anchor or another file")
		}
		if hasKey || !hasDeployKey && !hasDeployLimits {
			err = cmp.Or(requireNoVariable(file, key), change(value, key))
		}
		if hasDeployKey || !hasKey && hasDeployLimits {
			err = cmp.Or(err, requireNoVariable(file, deployPath...), change(value, deployPath...))
		}
		return err
	}
	err := setEither(dockerSize(r.MemoryLimit), "mem_limit", "limits.memory", p.Present.MemoryLimit > 0, file.Set)
	if swap := file.Get("memswap_limit"); swap != nil && swap.Value != "-1" {
		err = cmp.Or(err, set(file, dockerSize(r.MemoryLimit), "memswap_limit"))
	}
	if p.Present.MemoryRequest > 0 {
		err = cmp.Or(err, setEither(dockerSize(r.MemoryRequest), "mem_reservation", "reservations.memory", true,
			file.Set))
	}
	if r.CPULimit > 0 && r.CPULimit != p.Present.CPULimit {
		err = cmp.Or(err, setEither(dockerCPUs(r.CPULimit), "cpus", "limits.cpus", p.Present.CPULimit > 0,
			file.SetNumber))
	}
	for name, value := range r.Env {
		err = cmp.Or(err, setServiceVariable(file, name, strings.ReplaceAll(value, "$", "$$")))
	}
	return err
}

func setServiceVariable(file *edit.File, name, value string) error {
	environment := file.Get("environment")
	if environment == nil || environment.Kind != yaml.SequenceNode {
		return set(file, value, "environment", name)
	}
	for i := len(environment.Content) - 1; i >= 0; i-- {
		if own, _, _ := strings.Cut(environment.Content[i].Value, "="); own == name {
			return set(file, name+"="+value, "environment", strconv.Itoa(i))
		}
	}
	return file.Append(textNode(name+"="+value), "environment")
}
