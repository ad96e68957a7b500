//go:build integration

package e2e

import (
	"encoding/json"
	"io"
	"log"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

func TestARealEviction(t *testing.T) {
	cmd := testenv.CommandWithoutEngines(t, "run", "k8s-eviction", "--case=one-eviction", "--fail-on-skip", "--full")
	cmd.Env = append(cmd.Env, "KUBECONFIG="+testenv.File(t, "config", "not: [a kubeconfig"))
	run := testenv.Finish(t, cmd).Want(t, 0, "1 pass", "pod victim: Evicted: The node was low on resource: memory",
		"node-1 taint memory-pressure:NoSchedule is set", "evictionPressureTransitionPeriod: 25s (default 5m)")
	cgrouplab(t, "report", cmd.Dir, "--format=html").Want(t, 0, "Available memory, pods, conditions and taints",
		"→ Evicted</text>")
	cgrouplab(t, "report", cmd.Dir, "--format=transcript").Want(t, 0, "$ cat victim.yaml", "$ kubectl get pods",
		"reason: Evicted", "$ kubectl get events")
	wantNoTrace(t, run.Records[0].RunID)
}

func TestAClusterCaseNeverRunsOnTheUsersCluster(t *testing.T) {
	cgrouplab(t, "run", "k8s-eviction", "--host=kube:prod").Want(t, 2, "may cause node pressure")
}

// push pushes a workload to a registry on loopback, and returns where that is
// and the name that the image has there.
func push(t *testing.T, args ...string) (where, image string) {
	t.Helper()
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	where = strings.TrimPrefix(server.URL, "http://") + "/team"
	var pushed struct{ Image, Digest string }
	err := json.Unmarshal([]byte(cgrouplab(t,
		append([]string{"images", "push", where, "--format=json"}, args...)...).Want(t, 0).Stdout), &pushed)
	if err != nil {
		t.Fatal(err)
	}
	held := testenv.Must(remote.Image(testenv.Must(name.NewTag(pushed.Image))(t)))(t)
	if got := testenv.Must(held.ConfigName())(t).String(); got != pushed.Digest {
		t.Errorf("the registry holds %s, want %s", got, pushed.Digest)
	}
	return where, pushed.Image
}

func TestAPushedImageRuns(t *testing.T) {
	_, image := push(t, "catcg")
	cgrouplab(t, "try", "--engine=docker", "--memory=64m", image).Want(t, 0, "pulling", "67108864")
	cgrouplab(t, "images", "push", "catcg").Want(t, 2, "names no registry")
}
