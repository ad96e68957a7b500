package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// surge is the relabel drain. A copy that turns Ready and gets its original's labels
// is one pod too many for their ReplicaSet, which then deletes the cheapest.
func (sc *scene) surge(ctx context.Context, node, selector string) error {
	api, originals := sc.plane.client, sc.view.podsOn(selector, node)
	if len(originals) == 0 {
		return fmt.Errorf("no pod on %s matches %s, so there is nothing to move", node, selector)
	}
	cheapest := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "%d"}}}`, corev1.PodDeletionCost, math.MinInt32)
	for _, pod := range originals {
		if err := api.patch(ctx, pods, sc.namespace, pod.Name, cheapest); err != nil {
			return err
		}
	}
	if err := api.patch(ctx, nodes, "", node, []byte(`{"spec": {"unschedulable": true}}`)); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, pod := range originals {
		group.Go(func() error { return sc.replace(ctx, pod) })
	}
	return group.Wait()
}

func (sc *scene) replace(ctx context.Context, original *corev1.Pod) error {
	// With the original's cost the copy might be the one to go, and with its node
	// it would ignore the cordon.
	api, twin := sc.plane.client, original.DeepCopy()
	twin.ObjectMeta, twin.Status, twin.Spec.NodeName = metav1.ObjectMeta{Name: original.Name + "-copy", Annotations: twin.Annotations}, corev1.PodStatus{}, ""
	delete(twin.Annotations, corev1.PodDeletionCost)
	name, err := api.create(ctx, pods, sc.namespace, twin)
	if err == nil {
		err = awaitObjects(ctx, api.Resource(pods).Namespace(sc.namespace), func(known map[string]*corev1.Pod) (bool, error) {
			return known[name] != nil && ready(known[name]), nil
		})
	}
	labels, jsonErr := json.Marshal(original.Labels)
	if err := cmp.Or(err, jsonErr); err != nil {
		return err
	}
	return api.patch(ctx, pods, sc.namespace, name, fmt.Appendf(nil, `{"metadata": {"labels": %s}}`, labels))
}
