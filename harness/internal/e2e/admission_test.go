//go:build integration

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/kube"
)

func TestExplainAgreesWithTheAPIServer(t *testing.T) { compareAdmission(t, "1.34", 1, 200) }

// An apiServer is one without controllers, with the text of each object that it has been sent.
type apiServer struct {
	*testing.T
	client *kube.Client
	sent   []string
}

func (s *apiServer) send(text string) (*unstructured.Unstructured, error) {
	s.sent = append(s.sent, text)
	object := &unstructured.Unstructured{}
	testenv.Must(0, object.UnmarshalJSON([]byte(text)))(s)
	where := object.GroupVersionKind().GroupVersion().WithResource(strings.ToLower(object.GetKind()) + "s")
	where.Resource = strings.Replace(where.Resource, "classs", "classes", 1)
	return s.client.Resource(where).Namespace(object.GetNamespace()).Create(s.Context(), object, metav1.CreateOptions{})
}

func (s *apiServer) create(object runtime.Object) (*unstructured.Unstructured, error) {
	return s.send(string(testenv.Must(json.Marshal(object))(s)))
}

// createQuota also gives it the first status that the quota controller would.
func (s *apiServer) createQuota(q *corev1.ResourceQuota) {
	made := testenv.Must(s.create(q))(s)
	status := corev1.ResourceQuotaStatus{Hard: q.Spec.Hard, Used: corev1.ResourceList{}}
	for name := range status.Hard {
		status.Used[name] = resource.Quantity{}
	}
	made.Object["status"] = testenv.Must(runtime.DefaultUnstructuredConverter.ToUnstructured(&status))(s)
	testenv.Must(s.client.Resource(corev1.SchemeGroupVersion.WithResource("resourcequotas")).Namespace(q.Namespace).
		UpdateStatus(s.Context(), made, metav1.UpdateOptions{}))(s)
}

// waitForRules returns when admission has seen all the LimitRanges and quotas so far, by seeing it learn of later ones.
func (s *apiServer) waitForRules() {
	sent := len(s.sent)
	defer func() { s.sent = s.sent[:sent] }()
	testenv.Must(0, s.client.CreateNamespace(s.Context(), "last", nil))(s)
	const meta = `"apiVersion": "v1", "metadata": {"namespace": "last", "generateName": "x"}`
	const pod = `{"kind": "Pod", ` + meta + `, "spec": {"containers": [{"name": "a", "image": "a"}]}}`
	waitUntil := func(hasLearnt func(*unstructured.Unstructured, error) bool) {
		for deadline := time.Now().Add(time.Minute); !hasLearnt(s.send(pod)); time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				s.Fatal("the API server does not apply its rules")
			}
		}
	}
	testenv.Must(s.send(pod))(s) // admission now remembers that this namespace has no rules, until its watch has one
	testenv.Must(s.send(`{"kind": "LimitRange", ` + meta +
		`, "spec": {"limits": [{"type": "Container", "default": {"cpu": "1"}}]}}`))(s)
	waitUntil(func(made *unstructured.Unstructured, err error) bool {
		return err == nil && made.GetAnnotations() != nil
	})
	s.createQuota(&corev1.ResourceQuota{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ResourceQuota"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "last", Name: "none"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: {}}},
	})
	waitUntil(func(_ *unstructured.Unstructured, err error) bool { return apierrors.IsForbidden(err) })
}

// A predicted is a line of explain's JSON.
type predicted struct {
	Workload, QoS    string
	Requests, Limits corev1.ResourceList
	PodRequests      corev1.ResourceList `json:"pod_requests"`
	PodLimits        corev1.ResourceList `json:"pod_limits"`
	Warnings         []finding.Finding
}

// compareAdmission submits pods to a real API server, five to a namespace, and holds explain to what became of each.
func compareAdmission(t *testing.T, version string, seed uint64, count int) {
	programs := testenv.Must(testenv.Pool.Builder.Tools.Kube(t.Context(), version))(t)
	cluster := testenv.Must(kube.StartAPIServer(t.Context(), testenv.Pool.VMs(), programs))(t)
	defer cluster.Close()
	s, g := &apiServer{T: t, client: cluster.Client()}, generator{rand.New(rand.NewPCG(seed, 0))}
	for _, text := range []string{
		`{"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9}`,
		`{"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "low"}, "value": 1}`,
		`{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "sandbox"}, "handler": "a", "overhead": {"podFixed": {"cpu": "250m", "memory": "128Mi"}}}`,
	} {
		testenv.Must(s.send(text))(t)
	}
	for i := range count / 5 {
		namespace := fmt.Sprint("team-", i)
		testenv.Must(0, s.client.CreateNamespace(t.Context(), namespace, nil))(t)
		if g.percent(60) {
			testenv.Must(s.create(g.limitRange(metav1.ObjectMeta{Namespace: namespace, Name: "range"})))(t)
		}
		for j := range g.IntN(3) {
			s.createQuota(g.quota(metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("quota-", j)}))
		}
	}
	s.waitForRules()
	admitted, refusals, texts := map[string]*corev1.Pod{}, map[string]error{}, map[string]string{}
	for i := range count {
		name := fmt.Sprint("pod-", i)
		made, err := s.create(g.pod(metav1.ObjectMeta{Namespace: fmt.Sprint("team-", i/5), Name: name}))
		if texts[name] = s.sent[len(s.sent)-1]; apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			refusals[name] = err
			continue
		}
		admitted[name] = &corev1.Pod{}
		testenv.Must(0, runtime.DefaultUnstructuredConverter.FromUnstructured(testenv.Must(made, err)(t).Object,
			admitted[name]))(t)
	}

	file := testenv.File(t, "all.yaml", strings.Join(s.sent, "\n---\n"))
	run := testenv.Finish(t, testenv.CommandWithoutEngines(t, "explain", file, "--format=json", "--kubernetes",
		version))
	byPod := map[string][]predicted{}
	for line := range strings.Lines(run.Want(t, 0).Stdout) {
		var p predicted
		testenv.Must(0, json.Unmarshal([]byte(line), &p))(t)
		byPod[p.Workload] = append(byPod[p.Workload], p)
	}
	counts := map[string]int{}
	for name, text := range texts {
		outcome, difference := compareOnePod(byPod[name], admitted[name])
		if counts[outcome]++; difference != "" {
			t.Errorf("%s; the API server said %v to\n%s", difference, refusals[name], text)
		}
	}
	t.Log(counts)
	for _, outcome := range slices.Concat(rejections, []string{"Guaranteed", "Burstable", "BestEffort"}) {
		if counts[outcome] == 0 {
			t.Errorf("no pod came out as %s", outcome)
		}
	}
}

var rejections = []string{"request-above-limit", "out-of-range", "missing-for-quota", "over-quota"}

// compareOnePod returns the pod's class or the rule that rejects it, and how the real pod differs. That is nil if the
// API server rejected it.
func compareOnePod(lines []predicted, pod *corev1.Pod) (outcome, difference string) {
	for _, line := range lines {
		for _, f := range line.Warnings {
			if slices.Contains(rejections, string(f.Rule)) && pod != nil {
				return string(f.Rule), "explain says that " + f.Text
			} else if slices.Contains(rejections, string(f.Rule)) {
				return string(f.Rule), ""
			}
		}
	}
	if pod == nil {
		return "", "explain admits it"
	}
	whole := corev1.ResourceRequirements{}
	if pod.Spec.Resources != nil {
		whole = *pod.Spec.Resources
	}
	for i, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		line := lines[i]
		got := []corev1.ResourceList{line.Requests, line.Limits, line.PodRequests, line.PodLimits}
		want := []corev1.ResourceList{c.Resources.Requests, c.Resources.Limits, whole.Requests, whole.Limits}
		if !equality.Semantic.DeepEqual(got, want) || line.QoS != string(pod.Status.QOSClass) {
			return line.QoS, fmt.Sprintf("%s is %s with %v, and explain says %s with %v", c.Name, pod.Status.QOSClass,
				want, line.QoS, got)
		}
	}
	return lines[0].QoS, ""
}
