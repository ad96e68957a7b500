package lab

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/google/shlex"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// surgeSpec are the keys of a surge step.
type surgeSpec struct {
	yamltree.Position
	Node     string `json:"node" jsonschema:"the node to empty"`
	Selector string `json:"selector" jsonschema:"the labels of the pods to move"`
}

// startable returns what start and stop can act on, and whether each runs at first.
func (k *Cluster) startable(started func(name string) bool) map[string]bool {
	running := map[string]bool{}
	for _, m := range k.Manifests {
		m.StartedByStep = started(m.Name)
		running[m.Name] = !m.StartedByStep
	}
	for _, node := range k.NodeNames() {
		running[node+"/kubelet"], running[node+"/containerd"] = true, true
	}
	return running
}

// buildStep fills in a step whose verb means something of its own in a cluster.
func (k *Cluster) buildStep(step *Step, s stepSpec) error {
	switch step.Verb {
	case Kubectl:
		return k.buildKubectl(step, s.Kubectl)
	case PromQL:
		step.Text = strings.Join(strings.Fields(s.PromQL), " ")
		step.Args, k.RunsPrometheus = []string{s.PromQL}, true
		if step.Text == "" {
			return errors.New("promql needs a query, such as max(container_memory_working_set_bytes)")
		}
		return nil
	case Surge:
		step.Target, step.Args = s.Surge.Node, []string{s.Surge.Selector}
		step.Text = s.Surge.Selector + " off " + s.Surge.Node
		if _, err := labels.Parse(s.Surge.Selector); err != nil || s.Surge.Selector == "" {
			return fmt.Errorf("%q is not a selector; write one such as app=web", s.Surge.Selector)
		}
		return suggest.OneOf("node", step.Target, k.NodeNames()...)
	}
	return fmt.Errorf("a case with a cluster has no %s; use kubectl, or start another manifest", step.Verb)
}

// kubectl runs on the user's machine, so it gets only verbs and flags that can
// neither name a file nor choose a cluster.
var (
	kubectlVerbs = strings.Fields("annotate autoscale cordon create delete describe drain expose get label logs " +
		"patch rollout run scale set taint uncordon version wait")
	kubectlFlags = strings.Fields(
		`--all --annotations --cascade --command --container --containers --cpu --cpu-percent --delete-emptydir-data
		--disable-eviction --dry-run --env --field-selector --for --force --from-literal
		--grace-period --ignore-daemonsets --ignore-not-found
		--image --labels --limits --max --max-unavailable --min --min-available
		--name --no-headers --now --output --overwrite --patch
		--pod-selector --port --previous --replicas --requests --restart
		--selector --show-labels --sort-by --subresource --tail
		--target-port --timeout --type --value --wait -c -l -o -p`)
)

func (k *Cluster) buildKubectl(step *Step, words yamltree.List) (err error) {
	args := []string(words)
	if len(words) == 1 {
		if args, err = shlex.Split(words[0]); err != nil {
			return fmt.Errorf("the arguments of kubectl: %w", err)
		}
	}
	if len(args) == 0 {
		return errors.New("kubectl needs arguments, as in kubectl: cordon node-1")
	}
	if err := suggest.OneOf("kubectl verb", args[0], kubectlVerbs...); err != nil {
		return err
	}
	if args[0] == "run" && len(args) > 1 || args[0] == "create" && len(args) > 2 {
		k.objectNames = append(k.objectNames, args[map[string]int{"run": 1, "create": 2}[args[0]]])
	}
	step.Text = shellescape.QuoteCommand(args)
	for i, arg := range args {
		// After a flag, "--" may be that flag's value, and what follows still flags.
		before := args[max(i-1, 0)]
		if arg == "--" && (!strings.HasPrefix(before, "-") || strings.Contains(before, "=") || before == "--command") {
			break
		}
		flag, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		switch {
		case !strings.HasPrefix(flag, "-"):
		case !slices.Contains(kubectlFlags, flag):
			return fmt.Errorf("%w (a lab's kubectl takes no flag that reads a file or chooses a cluster)",
				suggest.Unknown("flag", flag, kubectlFlags))
		case (flag == "-o" || flag == "--output") &&
			strings.Contains(strings.ToLower(strings.Split(value, "=")[0]), "file"):
			return fmt.Errorf("the output format %s reads a file; write the template in place", value)
		case flag == "--image" && !joined:
			return errors.New("write --image=NAME, as one word")
		case flag == "--image":
			err = cmp.Or(err, k.useImage(value))
		}
	}
	step.Args = args
	return err
}
