package lab

import (
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/redact"
)

func withVariable(keys string) []byte {
	return []byte("version: 1\nname: x\nvariables: [KEY]\ncases:\n  - {name: a, image: a, " + keys + "}\n")
}

func TestAVariableIsFilledInAndMasked(t *testing.T) {
	options := Options{Variables: map[string]string{"KEY": "abc", "OTHER": "x"}}
	l, err := Parse("lab.yaml", withVariable("env: {A: $(KEY)}, args: [-p$(KEY), $(OTHER), '${KEY}'], expect: none"),
		options)
	if err != nil {
		t.Fatal(err)
	}
	c := l.Cases[0].Containers[0]
	if c.Env["A"] != "abc" || !slices.Equal(c.Args, []string{"-pabc", "$(OTHER)", "${KEY}"}) {
		t.Errorf("got %v and %q", c.Env, c.Args)
	}
	if got := redact.New(l.Secrets()).Text("A=abc -pabc abcd"); got != "A=$(KEY) -p$(KEY) abcd" {
		t.Errorf("got %s", got)
	}
}

func TestBadVariables(t *testing.T) {
	t.Setenv("KEY", "from-the-environment")
	given := Options{Variables: map[string]string{"KEY": "no address"}}
	for _, test := range []struct {
		keys    string
		options Options
		want    string
	}{
		{"env: {A: $(KEY)}, expect: none", Options{}, "lab.yaml:3: the lab needs a value for KEY"},
		{"env: {A: '${KEY}'}, expect: none", given, "lab.yaml:3: the variable KEY is never used"},
		{`expect: ['not (stdout contains "$(KEY)")']`, given, "lab.yaml:5: $(KEY) cannot be used in"},
		{"steps: [{get: $(KEY)}], expect: none", given, `lab.yaml:5: "$(KEY)" is not a URL`},
	} {
		if _, err := Parse("lab.yaml", withVariable(test.keys), test.options); err == nil ||
			!strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v", test.keys, err)
		}
	}
}

func TestASavedCaseHasVariablesInPlaceOfItsSecrets(t *testing.T) {
	var b Builder
	b.SetName("a")
	b.SetImage("postgres:17")
	b.SetNoChecks()
	b.SetEnv("POSTGRES_PASSWORD", "postgres")
	b.SetEnv("URL", "postgres://me:Hunter-22@db/x")
	b.SetEnv("OPTS", b.Variable("OPTS", "-Dx=outside")+" -Xmx1g")
	b.SetEnv("WORKERS", b.Variable("WORKERS", "4"))
	b.SetArgs([]string{"postgres", "--api-key", "k1", "Hunter-22"})
	saved := b.WithoutSecrets()
	text, err := TextWithTable("guard", []string{"outcome"}, saved)
	for _, want := range []string{
		"image: postgres:17", "POSTGRES_PASSWORD: $(POSTGRES_PASSWORD)", "URL: postgres://me:$(URL)@db/x", "WORKERS: 4",
		"OPTS: $(OPTS) -Xmx1g", "- postgres - --api-key - $(API_KEY) - $(URL)",
	} {
		if err != nil || !strings.Contains(strings.Join(strings.Fields(string(text)), " "), want) {
			t.Errorf("no %q in\n%s%v", want, text, err)
		}
	}
	l, err := Parse("guard.yaml", text, Options{Variables: saved.variables})
	if err != nil || l.Cases[0].Containers[0].Env["URL"] != "postgres://me:Hunter-22@db/x" || l.Mistakes() != nil {
		t.Errorf("it does not run as it was: %v", err)
	}
}
