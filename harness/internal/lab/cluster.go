package lab

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

const (
	maxNodes          = 2
	defaultNodeMemory = 1536 << 20
	// defaultScrapeInterval is a tenth of the usual 30 s.
	defaultScrapeInterval = 3 * time.Second
)

// A Cluster is the ephemeral cluster of a Kubernetes case, and what runs on it.
type Cluster struct {
	yamltree.Position
	Version        string                       `json:"version,omitzero" jsonschema:"version of Kubernetes, such as 1.34 or 1.34.3"`
	Nodes          int                          `json:"nodes,omitzero" jsonschema:"1 or 2; 1 by default"`
	Memory         Quantity                     `json:"memory,omitzero" jsonschema:"memory of each node; 1536Mi by default"`
	Kubelet        Document                     `json:"kubelet,omitzero" jsonschema:"keys of a KubeletConfiguration"`
	Flags          map[string]map[string]string `json:"flags,omitzero" jsonschema:"flags by component: timers, feature gates and admission plugins"`
	ScrapeInterval Duration                     `json:"scrape-interval,omitzero" jsonschema:"how often Prometheus scrapes, for promql steps; 3s by default"`

	// RunsPrometheus says that the case has a promql step.
	RunsPrometheus bool        `json:"-"`
	Manifests      []*Manifest `json:"-"`
	// Images holds what each image name in the manifests stands for.
	Images map[string]*Container `json:"-"`
	// Defaults holds the case's own keys, which apply to each of its programs.
	Defaults *Container `json:"-"`
	// Reads are the names that the case reads of the cluster.
	Reads []check.Ref `json:"-"`

	// objectNames holds the names of the objects that the case makes.
	objectNames []string
}

// A Quantity is a number of bytes in Kubernetes' spelling.
type Quantity int64

// UnmarshalText reads 1536Mi or 2Gi.
func (q *Quantity) UnmarshalText(data []byte) error {
	const least, most = 768 << 20, 256 << 30
	n, err := resource.ParseQuantity(string(data))
	*q = Quantity(n.Value())
	if err != nil || *q < least || *q > most || *q%(1<<20) != 0 {
		return fmt.Errorf("%q is not whole Mi from 768Mi to 256Gi; write a quantity such as 2Gi", data)
	}
	return nil
}

// NodeNames returns the names of the cluster's nodes.
func (k *Cluster) NodeNames() (names []string) {
	for i := range k.Nodes {
		names = append(names, fmt.Sprint("node-", i+1))
	}
	return names
}

var (
	kubeVersionPattern = regexp.MustCompile(`^1\.\d{2}(\.\d{1,3})?$`)
	// The control plane runs on the user's machine, so no flag may name a file or an address.
	flagPattern = regexp.MustCompile(
		`^(feature-gates|(en|dis)able-admission-plugins|[a-z-]+-(period|seconds|timeout|interval|duration|rate))$`)
	flagValuePattern = regexp.MustCompile(`^[\w.,=]+$`)
)

func (c *Case) buildCluster(spec caseSpec) error {
	k := spec.Cluster
	k.Nodes, k.Memory = cmp.Or(k.Nodes, 1), cmp.Or(k.Memory, defaultNodeMemory)
	if k.Nodes < 1 || k.Nodes > maxNodes {
		return yamltree.Errorf(k.Line("nodes"), "nodes is %d; give 1 or 2", k.Nodes)
	}
	k.ScrapeInterval.Duration = cmp.Or(k.ScrapeInterval.Duration, defaultScrapeInterval)
	if k.ScrapeInterval.Duration < time.Second {
		return yamltree.Errorf(k.Line("scrape-interval"), "scrape-interval is %v; give 1s or more", k.ScrapeInterval)
	}
	k.Version = strings.TrimPrefix(k.Version, "v")
	if k.Version != "" && !kubeVersionPattern.MatchString(k.Version) {
		return yamltree.Errorf(k.Line("version"), "%q is not a version of Kubernetes; write one such as 1.34 or 1.34.3",
			k.Version)
	}
	for _, key := range []string{
		"containers", "parents", "limits", "limits-from", "entrypoint", "args", "env", "files", "init", "healthcheck",
		"user", "workdir", "aliases",
	} {
		if spec.Has(key) {
			return yamltree.Errorf(spec.Line(key),
				"a case with a cluster runs manifests, so %s would do nothing; say it in the manifest", key)
		}
	}
	if n := spec.Needs; n.Engine != "" || n.Rootless != nil {
		return yamltree.Errorf(n.Line(), "a node runs containerd as root; remove needs.engine and needs.rootless")
	}
	c.Cluster, k.Defaults, k.Images = k, &spec.Container, map[string]*Container{}
	if slices.ContainsFunc(programKeys, spec.Has) {
		if err := k.Defaults.locate(c.Lab.dir); err != nil {
			return err
		}
	}
	if err := cmp.Or(k.Defaults.validate(), k.validateFlags(), c.buildManifests(spec)); err != nil {
		return err
	}
	for _, m := range k.Manifests {
		for _, o := range m.Objects {
			if spec.Steps == nil &&
				cmp.Or(yamltree.Get(o.node, "spec", "template"), yamltree.Get(o.node, "spec", "jobTemplate")) != nil {
				return yamltree.Errorf(spec.Line("manifests", m.Name),
					"%s may always make another pod, so the case has no end; give it steps, such as a wait", m.Name)
			}
		}
	}
	return nil
}

func (k *Cluster) validateFlags() error {
	if k.Kubelet.node != nil {
		if err := yamltree.RequireKind(k.Kubelet.node, yaml.MappingNode); err != nil {
			return err
		}
	}
	for component, flags := range yamltree.Pairs(yamltree.Get(k.Node(), "flags")) {
		err := suggest.OneOf("component", component.Value, model.APIServer, model.ControllerManager, model.Scheduler,
			model.Kubelet)
		if err != nil {
			return yamltree.At(component.Line, err)
		}
		for name, value := range yamltree.Pairs(flags) {
			if !flagPattern.MatchString(name.Value) || !flagValuePattern.MatchString(value.Value) {
				return yamltree.Errorf(name.Line, "%s: %s cannot be set; a lab sets timers, feature-gates and "+
					"admission plugins, without the leading --", name.Value, value.Value)
			}
		}
	}
	return nil
}

// App is the name by which a manifest runs the case's own program.
const App = DefaultContainer

// useImage notes that the case runs an image of that name.
func (k *Cluster) useImage(name string) error {
	switch {
	case name == App && k.Defaults.Workload+k.Defaults.Image+k.Defaults.Package == "":
		return fmt.Errorf("the image %s is the case's own, and it has none; give the case one of %s",
			App, strings.Join(programKeys, ", "))
	case name == App:
		k.Images[name] = k.Defaults
	case slices.Contains(Workloads(), name):
		k.Images[name] = &Container{Workload: name, Go: k.Defaults.Go, GoMod: k.Defaults.GoMod}
	default:
		return fmt.Errorf("%w (nodes have no registry: for another image, give it to the case and write app here)",
			suggest.Unknown("image", name, append(Workloads(), App)))
	}
	return nil
}
