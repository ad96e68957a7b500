package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/lookup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/kube"
)

// placeFlags say where why and watch look for containers: on the engines, or in a cluster.
type placeFlags struct {
	engines []string
	kube.Access
	// isCluster is set once openCluster has opened one.
	isCluster bool
}

func addPlaceFlags(cmd *cobra.Command) *placeFlags {
	f, flags := &placeFlags{}, cmd.Flags()
	addEngines(cmd, &f.engines)
	flags.Lookup("engine").Usage = "look only on docker, or only on podman"
	flags.StringVarP(&f.Namespace, "namespace", "n", "", "look for pods in this `namespace`, as kubectl does")
	flags.BoolVarP(&f.AllNamespaces, "all-namespaces", "A", false, "look for pods in all namespaces")
	flags.StringVar(&f.Context, "context", "", "the `name` of a context in the kubeconfig")
	flags.StringVar(&f.Kubeconfig, "kubeconfig", "", "the kubeconfig `file`")
	return f
}

// openCluster checks the flags. If they or the names are about a cluster, it returns that cluster and what the names
// stand for. Otherwise the scope is nil.
func (f *placeFlags) openCluster(names []string) (scope *kube.Scope, refs []lookup.Ref, err error) {
	if f.engines, err = parseEngines(f.engines); err != nil {
		return nil, nil, err
	}
	switch {
	case slices.Contains(names, ""):
		return nil, nil, errors.New("a name is empty; check the variable that gives it")
	case f.Access == kube.Access{} && !slices.ContainsFunc(names, lookup.IsRef):
		return nil, nil, nil
	case f.engines != nil:
		return nil, nil, errors.New("--engine does not apply to pods; leave it out")
	case f.Namespace != "" && validation.IsDNS1123Label(f.Namespace) != nil:
		return nil, nil, fmt.Errorf("--namespace is %q, which no namespace can be called; see kubectl get namespaces",
			f.Namespace)
	}
	if refs, err = lookup.ParseRefs(names); err != nil {
		return nil, nil, err
	}
	scope, err = f.Open()
	f.isCluster = true
	return scope, refs, err
}

// lookupError gives an error its exit code: a name that fits nothing is the input's fault.
func lookupError(err error) error {
	if _, isName := errors.AsType[lookup.NameError](err); isName {
		return usageError(err)
	}
	return inconclusive(err)
}
