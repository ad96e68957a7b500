// Package limitstest gives tests an example of every limit. It finds them by reflection, so that a new field of
// limits.Limits is tested without being listed anywhere.
package limitstest

import (
	"reflect"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// Examples returns, by the name of each limit, Limits in which only that one is set.
func Examples(t testing.TB) map[string]limits.Limits {
	t.Helper()
	examples := map[string]limits.Limits{}
	for field := range reflect.TypeFor[limits.Limits]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			continue
		}
		l, found := example(name)
		if !found {
			t.Fatalf("none of the values that this package tries is valid for %s; add one", name)
		}
		examples[name] = l
	}
	return examples
}

func example(name string) (limits.Limits, bool) {
	for _, value := range []string{"[/tmp]", "[nofile=100]", "512", "true", "host", "{memory.high: 1M}"} {
		var l limits.Limits
		docs, err := yamltree.Parse([]byte(name + ": " + value))
		if err == nil && yamltree.Decode(docs[0], &l) == nil && l.Validate() == nil {
			return l, true
		}
	}
	return limits.Limits{}, false
}
