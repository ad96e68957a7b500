package engine

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
)

func TestARecalledAnswerIsConfirmedOrDropped(t *testing.T) {
	var minor atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Libpod-Api-Version", "5.0.0")
		fmt.Fprintf(w, `{"version": {"Version": "5.%d"}}`, minor.Load())
	}))
	defer server.Close()
	t.Setenv("CONTAINER_HOST", "tcp://"+server.Listener.Addr().String())
	answers := &cache.Cache{Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}
	for i, test := range []struct {
		actual    int32
		want      string
		confirmed bool
	}{{1, "5.1", true}, {1, "5.1", true}, {2, "5.1", false}, {2, "5.2", true}} {
		minor.Store(test.actual)
		e, err := Find(t.Context(), Podman, answers)
		if err != nil {
			t.Fatal(err)
		}
		if got := e.Info.Host.EngineVersion; got != test.want || (e.Confirm() == nil) != test.confirmed {
			t.Errorf("run %d got %s, and %v", i+1, got, e.Confirm())
		}
		e.Close()
	}
}
