//go:build integration && slow

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/kube"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/vm"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
)

// A usersCluster is an ephemeral cluster that a test uses as its owner would, through kubectl.
type usersCluster struct {
	*testing.T
	cluster *kube.Cluster
	// kubeconfig has the contexts admin, viewer and team. viewer has the view role, and team has it only in prod.
	kubeconfig, auditLog string
}

const auditViewers = `apiVersion: audit.k8s.io/v1
kind: Policy
rules: [{level: Metadata, userGroups: ["system:serviceaccounts:prod"]}]
`

// startUsersCluster starts a cluster with one node, the namespace prod, and some shipped workloads as images.
func startUsersCluster(t *testing.T, host, kubelet string, workloads ...string) usersCluster {
	dir := t.TempDir()
	c := usersCluster{T: t, kubeconfig: filepath.Join(dir, "config"), auditLog: filepath.Join(dir, "audit.log")}
	config := testenv.Must(kube.NewConfig(kube.Options{
		VM:    testenv.Must(vm.ParseSpec(host + ",cpus=2,memory=1536m"))(t).WithDefaults(),
		Nodes: []string{"node-1"}, Kubelet: []byte(kubelet),
		Programs: testenv.Must(testenv.Pool.Builder.Tools.Kube(t.Context(), ""))(t),
		Flags: map[string]map[string]string{
			model.APIServer: {
				"audit-policy-file": testenv.File(t, "policy.yaml", auditViewers), "audit-log-path": c.auditLog,
			},
			// Otherwise a pod can lose its lastState with its dead container; see kubernetes/kubernetes#101044.
			model.Kubelet: {"minimum-container-ttl-duration": "1h"},
		},
	}))(t)
	c.cluster = testenv.Must(kube.Start(t.Context(), testenv.Pool.VMs(), config))(t)
	t.Cleanup(c.cluster.Close)
	testenv.Must(0, c.cluster.UseNamespace(t.Context(), "prod"))(t)
	for _, name := range workloads {
		archive := filepath.Join(dir, name+".tar")
		cgrouplab(t, "images", "save", name, "-o", archive).Want(t, 0)
		testenv.Must(0, c.cluster.Nodes()[0].LoadImage(t.Context(), name, archive))(t)
	}

	kubeconfig := testenv.Must(clientcmd.Load([]byte(c.kubectl("config view --raw"))))(t)
	admin := kubeconfig.Contexts[kubeconfig.CurrentContext]
	kubeconfig.Contexts["admin"], kubeconfig.CurrentContext = admin, "viewer"
	for name, binding := range map[string]string{"viewer": "clusterrolebinding", "team": "rolebinding"} {
		c.kubectl("create serviceaccount " + name)
		c.kubectl("create " + binding + " " + name + " --clusterrole=view --serviceaccount=prod:" + name)
		kubeconfig.AuthInfos[name] = &api.AuthInfo{Token: c.kubectl("create token " + name)}
		kubeconfig.Contexts[name] = &api.Context{Cluster: admin.Cluster, AuthInfo: name, Namespace: "prod"}
	}
	testenv.Must(0, clientcmd.WriteToFile(*kubeconfig, c.kubeconfig))(t)
	return c
}

func (c usersCluster) kubectl(line string, more ...string) string {
	c.Helper()
	var stderr strings.Builder
	cmd := c.cluster.Kubectl(c.Context(), append(strings.Fields(line), more...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		c.Fatalf("kubectl %s: %v\n%s", line, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (c usersCluster) apply(manifests ...string) {
	c.Helper()
	c.kubectl("apply -f", testenv.File(c, "manifests.yaml", strings.Join(manifests, "\n---\n")))
}

// waitFor waits until a JSONPath of an object gives a text that holds another.
func (c usersCluster) waitFor(object, path, text string) {
	c.Helper()
	for start := time.Now(); ; time.Sleep(time.Second) {
		if strings.Contains(c.kubectl("get --ignore-not-found "+object, "--output=jsonpath={"+path+"}"), text) {
			return
		}
		if time.Since(start) > 5*time.Minute {
			c.Fatalf("%s of %s never had %q:\n%s\n%s", path, object, text, c.kubectl("get pods"),
				c.kubectl("describe "+object))
		}
	}
}

func (c usersCluster) onNode(script string) string {
	c.Helper()
	return testenv.Must(c.cluster.Nodes()[0].VM.Output(c.Context(), strings.NewReader(""), "sh", "-ec", script))(c)
}

func (c usersCluster) cgrouplab(args ...string) testenv.Run {
	c.Helper()
	cmd := testenv.CommandWithoutEngines(c, args...)
	cmd.Env = append(cmd.Env, "KUBECONFIG="+c.kubeconfig)
	return testenv.Finish(c, cmd)
}

// wantOnlyReads checks the audit log of the two accounts that have the view role.
func (c usersCluster) wantOnlyReads() {
	requests := 0
	for line := range strings.Lines(string(testenv.Must(os.ReadFile(c.auditLog))(c))) {
		var event struct{ Stage, Verb, RequestURI string }
		testenv.Must(0, json.Unmarshal([]byte(line), &event))(c)
		if !slices.Contains([]string{"get", "list"}, event.Verb) ||
			event.Verb == "list" && !strings.Contains(event.RequestURI, "limit=") {
			c.Errorf("the audit log has %s %s", event.Verb, event.RequestURI)
		}
		if event.Stage == "RequestReceived" {
			requests++
		}
	}
	if c.Logf("the audit log has %d requests", requests); requests == 0 {
		c.Error("the audit log is empty")
	}
}
