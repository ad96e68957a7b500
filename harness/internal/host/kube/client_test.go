package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// An API server ends a watch from time to time, and the next goes on where it was.
// Only if the server no longer has that version are changes lost.
func TestAWatchReportsAGapOnlyWhenChangesAreLost(t *testing.T) {
	const pod = `{"type": "ADDED", "object": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p%d", "resourceVersion": "%[1]d"}}}`
	const expired = `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}}`
	var watches atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.FormValue("watch") == "" {
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "PodList", "metadata": {"resourceVersion": "1"}, "items": []}`)
		} else if n := watches.Add(1); n <= 2 {
			fmt.Fprintf(w, pod, 1+n)
		} else {
			fmt.Fprint(w, expired)
		}
	}))
	t.Cleanup(server.Close)
	api, err := dynamic.NewForConfig(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}

	gaps := make(chan int32, 100)
	if err := Watch(t.Context(), api.Resource(Pods), func(*corev1.Pod, bool) {},
		func() { gaps <- watches.Load() }); err != nil {
		t.Fatal(err)
	}
	select {
	case after := <-gaps:
		if after != 3 {
			t.Errorf("a gap after watch %d, but the third was the first to expire", after)
		}
	case <-time.After(time.Minute):
		t.Error("no gap was told of")
	}
}
