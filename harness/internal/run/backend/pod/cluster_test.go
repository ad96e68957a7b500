package pod

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/session"
)

func TestCleanKeepsTheRecordOfANamespaceThatItDidNotDelete(t *testing.T) {
	const id = "20200101-000000-abcdef"
	for _, test := range []struct {
		name, namespace, server string
		status                  int
		wantRequest, wantKept   bool
	}{
		{"deleted", "cgrouplab-" + id + "-1", "", http.StatusOK, true, false},
		{"already gone", "cgrouplab-" + id + "-1", "", http.StatusNotFound, true, false},
		{"forbidden", "cgrouplab-" + id + "-1", "", http.StatusForbidden, true, true},
		{"not this run's", "production", "", http.StatusOK, false, true},
		{"another cluster", "cgrouplab-" + id + "-1", "127.0.0.1:1", http.StatusOK, false, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			var requested atomic.Bool
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				requested.Store(true)
				w.WriteHeader(test.status)
			}))
			defer server.Close()
			c := &cache.Cache{Dir: t.TempDir()}
			kubeconfig := filepath.Join(c.Dir, "config")
			record := filepath.Join(c.Dir, "runs", id, session.NamespacePrefix+"1")
			config := fmt.Sprintf("clusters: [{name: c, cluster: {server: %q}}]\ncontexts: [{name: c, context: "+
				"{cluster: c}}]", server.URL)
			data, err := json.Marshal(namespaceRecord{
				Kubeconfigs: []string{kubeconfig},
				Context:     "c",
				Namespace:   test.namespace,
				Server:      test.server,
			})
			err = errors.Join(err, os.MkdirAll(filepath.Dir(record), 0o700), os.WriteFile(record, data, 0o600),
				os.WriteFile(kubeconfig, []byte(config), 0o600))
			if err != nil {
				t.Fatal(err)
			}
			err = Clean(t.Context(), c)
			_, statErr := os.Stat(record)
			kept := statErr == nil
			if kept != test.wantKept || (err != nil) != kept || requested.Load() != test.wantRequest {
				t.Errorf("got %v; the record was kept: %v; a request was made: %v", err, kept, requested.Load())
			}
		})
	}
}
