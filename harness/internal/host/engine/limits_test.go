package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits/limitstest"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// recordRequests returns an engine whose server accepts everything, and a function that returns the
// last request's body.
func recordRequests(t *testing.T, name string, version cgroup.Version) (*Engine, func() string) {
	var body atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		body.Store(string(data))
		w.Header().Set("Libpod-Api-Version", "4.0.0")
		fmt.Fprint(w, `{"Id": "abc"}`)
	}))
	t.Cleanup(server.Close)
	dial := func(context.Context) (net.Conn, error) { return net.Dial("tcp", server.Listener.Addr().String()) }
	e, err := Dial(t.Context(), name, "test", dial, &Info{Host: result.Host{Engine: name, Cgroup: version}},
		time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	return e, func() string { return fmt.Sprint(body.Load()) }
}

func TestEveryLimitReachesBothEngines(t *testing.T) {
	for _, name := range Names {
		e, lastBody := recordRequests(t, name, cgroup.V2)
		requests := func(l limits.Limits) (create, update string) {
			c, err := e.Create(t.Context(), Spec{Image: "test", Limits: l})
			if err != nil {
				t.Fatal(err)
			}
			create = lastBody()
			if err := c.Update(t.Context(), l); err != nil {
				t.Fatal(err)
			}
			return create, lastBody()
		}
		plainCreate, plainUpdate := requests(limits.Limits{})
		for limitName, l := range limitstest.Examples(t) {
			limit, _ := limits.Find(limitName)
			create, update := requests(l)
			if (create == plainCreate) != limit.ByHarness {
				t.Errorf("%s: %s is created with %s", name, limitName, create)
			}
			if limit.Updatable && update == plainUpdate {
				t.Errorf("%s: an update of %s sends nothing", name, limitName)
			}
		}
	}
}

// The expected values are what podman's own command line sends; see pkg/specgenutil/specgen.go in podman.
func TestPodmanGetsWhatItsCommandLineWouldSend(t *testing.T) {
	size := func(n int64) limits.Size { return limits.Size{Text: fmt.Sprint(n), Bytes: n} }
	for _, test := range []struct {
		version cgroup.Version
		limits  limits.Limits
		want    string
	}{
		{cgroup.V2, limits.Limits{}, "null"},
		{cgroup.V2, limits.Limits{CPUQuota: -1}, "null"},
		{cgroup.V2, limits.Limits{CPUs: "0.29"}, `{"cpu":{"quota":28999,"period":100000}}`},
		{cgroup.V2, limits.Limits{CPUs: "1", CPUQuota: 5}, "--cpu-quota and --cpus cannot be set together"},
		{cgroup.V2, limits.Limits{CPUs: "1", CPUPeriod: 5}, "--cpu-period and --cpus cannot be set together"},
		{cgroup.V2, limits.Limits{Memory: size(100)}, `{"memory":{"limit":100,"swap":200}}`},
		{cgroup.V2, limits.Limits{Memory: size(100), MemorySwap: size(100)}, `{"memory":{"limit":100,"swap":100}}`},
		{cgroup.V2, limits.Limits{Memory: size(100), MemorySwap: size(-1)}, `{"memory":{"limit":100,"swap":-1}}`},
		{cgroup.V1, limits.Limits{Memory: size(1), MemorySwap: size(-1)},
			`{"memory":{"limit":1,"swap":9223372036854775807}}`},
	} {
		resources, err := podmanResources(test.limits, result.Host{Cgroup: test.version})
		got, _ := json.Marshal(resources)
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != test.want {
			t.Errorf("%v: got %s, want %s", test.limits.Flags(), got, test.want)
		}
	}
}

func TestDockerGetsTheLimitsAsTheyAreWritten(t *testing.T) {
	e, lastBody := recordRequests(t, Docker, cgroup.V2)
	l := limits.Limits{CPUs: "0.29", MemorySwap: limits.Size{Text: "-1", Bytes: -1}, Tmpfs: []string{"/a:size=1m"}}
	if _, err := e.Create(t.Context(), Spec{Image: "test", Limits: l}); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`"NanoCpus":290000000`, `"MemorySwap":-1`, `"Tmpfs":{"/a":"size=1m"}`, `"NetworkMode":"none"`,
	} {
		if !strings.Contains(lastBody(), want) {
			t.Errorf("no %s in %s", want, lastBody())
		}
	}
}
