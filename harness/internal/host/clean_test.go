package host

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/moby/moby/api/types/container"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/session"
)

// serveEngines starts a Docker API on a private socket, and points both engines' variables at it.
func serveEngines(t *testing.T, handler http.HandlerFunc) {
	t.Helper()
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	t.Setenv("DOCKER_HOST", "unix://"+socket)
	t.Setenv("CONTAINER_HOST", "unix://"+socket)
}

func TestCleanRemovesAndCountsOnlyItsOwn(t *testing.T) {
	const ended = "20200101-000000-abcdef"
	c := &cache.Cache{Dir: t.TempDir()}
	live, err := session.Begin(c)
	if err != nil {
		t.Fatal(err)
	}
	defer live.Remove()
	listed := func(id, run, image string) container.Summary {
		return container.Summary{
			ID:      id,
			ImageID: image,
			Labels:  map[string]string{session.RunLabel: run, session.OwnerLabel: session.Owner(c)},
		}
	}
	var mu sync.Mutex
	var deleted []string
	serveEngines(t, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.Method == http.MethodDelete && path.Base(r.URL.Path) == "stuck":
			http.Error(w, "unavailable", http.StatusServiceUnavailable)
		case r.Method == http.MethodDelete:
			deleted = append(deleted, path.Base(r.URL.Path))
		case strings.HasSuffix(r.URL.Path, "/containers/json"):
			_ = json.NewEncoder(w).Encode([]container.Summary{
				listed("left", ended, "plain"), listed("stuck", ended, "plain"), listed("live", live.ID, "plain"),
				listed("unnamed", "", "plain"), listed("users", ended, "committed"),
			})
		case strings.Contains(r.URL.Path, "/images/committed"):
			fmt.Fprintf(w, `{"Config": {"Labels": {%q: %q}}}`, session.RunLabel, ended)
		default:
			fmt.Fprint(w, "{}")
		}
	})
	cleaned, err := Clean(t.Context(), c, false)
	mu.Lock()
	defer mu.Unlock()
	if err == nil || cleaned != (Cleaned{Containers: 1}) || !slices.Equal(deleted, []string{"left"}) {
		t.Errorf("got %+v and %v after deleting %q", cleaned, err, deleted)
	}
}
