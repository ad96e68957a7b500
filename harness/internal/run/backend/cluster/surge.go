package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/kube"
)

// surge drains a node by starting a copy of each pod and then relabelling it. Once a copy is Ready and has its
// original's labels, the ReplicaSet has one pod too many and deletes the one with the lowest deletion cost.
func (s *sandbox) surge(ctx context.Context, node, selector string) error {
	api, originals := s.Client(), s.state.podsOn(selector, node)
	if len(originals) == 0 {
		return fmt.Errorf("no pod on %s matches %s, so there is nothing to move", node, selector)
	}
	lowestCost := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "%d"}}}`, corev1.PodDeletionCost, math.MinInt32)
	for _, pod := range originals {
		if err := api.Patch(ctx, kube.Pods, s.namespace, pod.Name, lowestCost); err != nil {
			return err
		}
	}
	if err := api.Patch(ctx, kube.Nodes, "", node, []byte(`{"spec": {"unschedulable": true}}`)); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, pod := range originals {
		group.Go(func() error { return s.replace(ctx, pod) })
	}
	return group.Wait()
}

func (s *sandbox) replace(ctx context.Context, original *corev1.Pod) error {
	// With the original's deletion cost the copy might be deleted instead, and with its node name it would ignore the
	// cordon.
	api, replacement := s.Client(), original.DeepCopy()
	replacement.ObjectMeta = metav1.ObjectMeta{Name: original.Name + "-copy", Annotations: replacement.Annotations}
	replacement.Status = corev1.PodStatus{}
	replacement.Spec.NodeName = ""
	delete(replacement.Annotations, corev1.PodDeletionCost)
	name, err := api.Create(ctx, kube.Pods, s.namespace, replacement)
	if err == nil {
		pods := api.Resource(kube.Pods).Namespace(s.namespace)
		err = kube.WaitFor(ctx, pods, func(known map[string]*corev1.Pod) (bool, error) {
			return known[name] != nil && ready(known[name]), nil
		})
	}
	labels, jsonErr := json.Marshal(original.Labels)
	if err := cmp.Or(err, jsonErr); err != nil {
		return err
	}
	return api.Patch(ctx, kube.Pods, s.namespace, name, fmt.Appendf(nil, `{"metadata": {"labels": %s}}`, labels))
}
