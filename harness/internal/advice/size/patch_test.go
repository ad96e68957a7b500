package size

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

var proposed = result.Resources{
	MilliCPU: 90, MemoryRequest: 52 * mib, MemoryLimit: 65 * mib,
	Env: map[string]string{"NODE_OPTIONS": "--max-old-space-size=32"},
}

// written returns a file after the proposal has been written to it, or else the error.
func written(t *testing.T, place Place, text string) string {
	t.Helper()
	place.File = filepath.Join(t.TempDir(), "app.yaml")
	if err := os.WriteFile(place.File, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	err := place.Check()
	if err == nil {
		_, err = place.Write(proposed)
	}
	after, _ := os.ReadFile(place.File) // a file that has gone differs from any that is wanted
	if err != nil && string(after) == text {
		return err.Error()
	}
	return string(after)
}

func TestAProposalChangesOnlyItsOwnValues(t *testing.T) {
	const newKeys = "  resources:\n    requests:\n      cpu: 90m\n      memory: 52Mi\n    limits:\n" +
		"      memory: 65Mi\n" +
		"  env:\n    - name: NODE_OPTIONS\n      value: \"--max-old-space-size=32\"\n"
	container, service := Place{Container: "api", Line: 2}, Place{Service: "api"}
	limited := Place{Service: "api", Present: result.Resources{MemoryLimit: mib}}
	for _, test := range []struct {
		place      Place
		text, want string
	}{
		{
			container, "containers:\n- name: api # é\n  args:\n  - |\n    a\n\n    # b\n\n# next\n- name: b\n",
			"containers:\n- name: api # é\n  args:\n  - |\n    a\n\n    # b\n" + newKeys + "\n# next\n- name: b\n",
		},
		{
			container,
			"containers:\n- {name: api, x: é, resources: {limits: {memory: '1Gi', cpu: 1}}, env: [{name: A, " +
				"value: ']'}]}\n",
			"containers:\n- {name: api, x: é, resources: {requests: {memory: 52Mi, cpu: 90m}, " +
				"limits: {memory: '65Mi', " +
				"cpu: 1}}, env: [{name: A, value: ']'}, {name: NODE_OPTIONS, value: \"--max-old-space-size=32\"}]}\n",
		},
		{
			container, "containers:\n- name: api\n  resources: # later\n  env:\n  - name: NODE_OPTIONS\n" +
				"    value: \"\"\n---\n",
			"containers:\n- name: api\n  resources: # later\n    requests:\n      cpu: 90m\n      memory: 52Mi\n    " +
				"limits:\n      memory: 65Mi\n  env:\n  - name: NODE_OPTIONS\n" +
				"    value: \"--max-old-space-size=32\"\n---\n",
		},
		{
			limited, "services:\n  api:\n    mem_limit:   32M # why\n    memswap_limit: \"32M\"\n" +
				"    environment:\n      - A=1\n",
			"services:\n  api:\n    mem_limit:   65m # why\n    memswap_limit: \"65m\"\n    environment:\n" +
				"      - A=1\n" +
				"      - NODE_OPTIONS=--max-old-space-size=32\n",
		},
		{
			service, "services:\n  api:\n    deploy:\n      resources:\n        limits:\n          cpus: '1'\n" +
				"  db: {}\n",
			"services:\n  api:\n    deploy:\n      resources:\n        limits:\n          cpus: '1'\n" +
				"          memory: 65m\n" +
				"    environment:\n      NODE_OPTIONS: \"--max-old-space-size=32\"\n  db: {}\n",
		},
	} {
		// However the file is saved, it stays so.
		random := rand.New(rand.NewPCG(1, 2))
		for range 12 {
			start, ending := []string{"", "\ufeff"}[random.IntN(2)], []string{"\n", "\r\n"}[random.IntN(2)]
			cut := []string{"", ending}[random.IntN(2)]
			save := func(text string) string {
				return start + strings.TrimSuffix(strings.ReplaceAll(text, "\n", ending), cut)
			}
			if diff := cmp.Diff(save(test.want), written(t, test.place, save(test.text))); diff != "" {
				t.Fatal(diff)
			}
		}
	}
}

func TestAPlaceInDoubtIsRefused(t *testing.T) {
	for _, test := range [][2]string{
		{"containers:\n- {name: api, resources: &r {}}\n- {name: b, resources: *r}",
			"app.yaml:2: others share the anchor &r"},
		{"x: &r {}\ncontainers: [{name: api, resources: *r}]", "it takes *r from line 1"},
		{"x: &r {resources: {}}\ncontainers: [{name: api, <<: *r}]", "it takes resources from an anchor"},
		{"containers:\n- {name: api, resources: {limits: {memory: '${M:=1Gi}'}}}", "comes from a variable"},
		{"containers:\n- {name: api, env: [{name: NODE_OPTIONS, valueFrom: {a: b}}]}",
			"takes its value from elsewhere"},
		{"containers:\n- name: api\n  env:\n  - name: NODE_OPTIONS\n    value: >\n      a\n", "several lines"},
		{"services: {api: {extends: base}}", "extends another"},
		{"services: {api: &a {}, worker: {<<: *a}}", "others share the anchor &a"},
		{"include: [other.yaml]\nservices: {}", "exactly one place"},
	} {
		text, want := test[0], test[1]
		place := Place{Container: "api", Line: 2}
		if strings.Contains(text, "services") {
			place = Place{Service: "api"}
		}
		if got := fmt.Sprint(written(t, place, text)); !strings.Contains(got, want) {
			t.Errorf("%s\ngot %s\nwant %s", text, got, want)
		}
	}
}

func TestAVariableFromOutsideIsNeitherWrittenNorHidden(t *testing.T) {
	fromEnvFile := Place{Service: "api", Present: result.Resources{Env: map[string]string{"NODE_OPTIONS": "--key=s3"}}}
	for want, got := range map[string]string{
		"may hold a secret": written(t, fromEnvFile, "services: {api: {env_file: .env}}"),
		"would hide one": written(t, Place{Container: "api", Line: 1, HasUnreadEnv: true},
			"containers: [{name: api}]"),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := withoutReplacedFlags("-Xmx9m -Da=b -Da=b -Xms4m -Xmx4m"); got != "-Da=b -Da=b -Xms4m -Xmx4m" {
		t.Errorf("got %s", got)
	}
}
