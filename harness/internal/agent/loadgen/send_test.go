//go:build linux

package main

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
)

func TestNoRequestGoesToAConnectionThatAServerWouldHaveClosed(t *testing.T) {
	var mu sync.Mutex
	lastUsed, requests := map[string]time.Time{}, 0
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		last, isKnown := lastUsed[r.RemoteAddr]
		requests++
		isSlow := requests%60 == 1
		mu.Unlock()
		if isKnown && time.Since(last) > 2*time.Second {
			panic(http.ErrAbortHandler)
		}
		if isSlow { // the requests behind it need a second connection, which then stays idle
			time.Sleep(200 * time.Millisecond)
		}
		mu.Lock()
		defer mu.Unlock()
		lastUsed[r.RemoteAddr] = time.Now()
	}))
	defer server.Close()
	got := handle(t.Context(), load.Request{
		Endpoints: []load.Endpoint{{URL: server.URL, Weight: 1}}, Rate: 20, Duration: 3500 * time.Millisecond,
		Timeout: time.Minute, PortTimeout: time.Minute,
	}, new(atomic.Int64))
	if got.Requests != 70 || got.Errors != 0 {
		t.Errorf("%d of %d requests failed: %s", got.Errors, got.Requests, got.FirstError)
	}
}
