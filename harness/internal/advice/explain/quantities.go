package explain

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// quantities is a ResourceList in a tenth of the memory, since one is kept for each container.
type quantities []struct{ name, value string }

func quantitiesOf(list corev1.ResourceList) quantities {
	all := make(quantities, len(list))
	for i, name := range namesIn(list) {
		q := list[name]
		all[i].name, all[i].value = string(name), q.String()
	}
	return all
}

func (all quantities) MarshalJSON() ([]byte, error) {
	byName := map[string]string{}
	for _, q := range all {
		byName[q.name] = q.value
	}
	return json.Marshal(byName)
}

func namesIn(list corev1.ResourceList) []corev1.ResourceName { return slices.Sorted(maps.Keys(list)) }
