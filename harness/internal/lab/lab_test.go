package lab

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

const sample = `version: 1
name: sample
defaults:
  workload: memhog
  args: [-max=1m]
  limits: {memory: 64m, cpus: 1}
  expect:
    - exit_code == 0
matrix:
  go: [1.20, "1.25"]
  env.GOGC: [50, 100]
cases:
  - name: merged
    args: [-max=2m]
    limits: {memory: 32m, cpus: null, pids-limit: 50}
    repeat: 10
    expect:
      - check: cpu_ms < params.env.GOGC
        at_least: 9
`

func mustParse(t *testing.T, text string, options Options) *Lab {
	t.Helper()
	lab, err := Parse("lab.yaml", []byte(text), options)
	if err != nil {
		t.Fatal(err)
	}
	return lab
}

// outline is all of a lab that does not depend on how its file was saved.
func outline(lab *Lab) (lines []string) {
	for _, c := range lab.Cases {
		var line string
		if k := c.Cluster; k != nil {
			line = fmt.Sprint(c.ID(), " ", k.Version, k.NodeNames(), k.Memory, k.Flags, len(k.Manifests))
		} else {
			line = fmt.Sprint(c.ID(), c.Containers[0].Args, c.Containers[0].Limits.Flags(), c.Repeat, c.Needs.Alone)
		}
		for _, e := range c.Expect {
			line += fmt.Sprintf("; %s %d", e.Check.Text, e.AtLeast)
		}
		for _, p := range c.Parents {
			line += fmt.Sprint("; ", p.Path, p.Limits.Flags())
		}
		for _, s := range c.Steps {
			line += fmt.Sprintf("; %s %v %d %d", s.Text, s.For, len(s.Always), len(s.Expect))
		}
		lines = append(lines, line)
	}
	return lines
}

func TestDefaultsAndMatrix(t *testing.T) {
	got := outline(mustParse(t, sample, Options{}))
	const first = "sample/merged go=1.20 env.GOGC=50[-max=2m] [--memory=32m --pids-limit=50] 10 true; exit_code == 0 " +
		"0; cpu_ms < params.env.GOGC 9"
	if len(got) != 4 || got[0] != first || !strings.HasPrefix(got[1], "sample/merged go=1.20 env.GOGC=100") {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestOptions(t *testing.T) {
	lab := mustParse(t, sample, Options{Go: []GoVersion{"1.26"}, Repeat: 5})
	c := lab.Cases[0]
	if len(lab.Cases) != 2 || c.Containers[0].Go != "1.26" || c.Repeat != 5 || c.Expect[1].AtLeast != 5 {
		t.Errorf("got\n%s", strings.Join(outline(lab), "\n"))
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(sample)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	want := outline(mustParse(t, sample, Options{}))
	for name, text := range map[string]string{
		"a BOM":            "\ufeff" + sample,
		"CRLF":             strings.ReplaceAll(sample, "\n", "\r\n"),
		"UTF-16":           string(wide),
		"empty lines":      strings.ReplaceAll(sample, "\n", "  \n\n"),
		"document markers": "---\n" + sample + "---\n",
	} {
		if got := outline(mustParse(t, text, Options{})); !slices.Equal(got, want) {
			t.Errorf("with %s, got %q", name, got)
		}
	}
}

// inCase returns a lab whose one case has more keys, from line 6 on.
func inCase(spec string) string {
	return "version: 1\nname: x\ncases:\n  - name: a\n    workload: catcg\n    " + strings.ReplaceAll(spec, "\n",
		"\n    ") + "\n"
}

type badLab struct{ text, want string }

func testBadLabs(t *testing.T, tests []badLab) {
	t.Helper()
	for _, test := range tests {
		_, err := Parse("lab.yaml", []byte(test.text), Options{})
		line, words, _ := strings.Cut(test.want, " ")
		if err == nil || !strings.HasPrefix(err.Error(), "lab.yaml:"+line) || !strings.Contains(err.Error(), words) {
			t.Errorf("%.300s\ngot  %v\nwant lab.yaml:%s", test.text, err, test.want)
		}
	}
}

func TestBadInputNamesItsLine(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	wide := "matrix:"
	for i := range 64 {
		wide += fmt.Sprintf("\n  env.V%d: [a, b]", i)
	}
	testBadLabs(t, []badLab{
		{"", "1: the lab is empty"},
		{"# nothing\n", "1: the lab is empty"},
		{"version: 2\nsteps2: 1\n", `1: version "2" is not known`},
		{"name: x\n", "1: no version"},
		{"version: 1\nname: x\ncases: []\n", "3: no cases"},
		{"version: 1\nname: x\ncases: [\n", "4: not valid YAML"},
		{"version:\u00a01\nname: x\n", "2: line 1 has a no-break space"},
		{"```yaml\nversion: 1\n```\n", "1: line 1 has a Markdown code fence"},
		{"apiVersion: v1\nkind: Pod\n", "1: manifest"},
		{bomb, " aliases expand"},
		{"a: &a [*a]\n", "1: holds itself"},
		{"a: " + strings.Repeat("[", 9000), "1: not valid YAML"},
		{inCase("expect: none\n" + wide), " more than 10000 cases"},
		{inCase("args: []"), "4: has no checks"},
		{inCase("expect: []"), "4: has no checks"},
		{inCase("expect: [1 < 2]"), "6: reads no observation"},
		{inCase("expect: [memroy_max > 1]"), `6: did you mean "memory_max"`},
		{inCase("expect:\n  - !running"), "7: quotes"},
		{inCase("expect:\n  - ! running"), "7: quotes"},
		{inCase("expect: [params.go == '1']"), "6: unknown matrix axis"},
		{inCase("expect: [{check: running, at_least: 2}]"), "6: at_least is 2"},
		{inCase("expect: [{check: running, known_bug: {issue: a/b#1}}]"), "6: instead"},
		{inCase(`expect: ['file("../x") == "a"']`), "6: not the name of a cgroup file"},
		{inCase("expect: none\nlimts: {}"), `7: did you mean "limits"`},
		{inCase("expect: none\nlimits: {Memory: 64m}"), `7: did you mean "memory"`},
		{inCase("expect: none\nlimits: {memory: 1g}\nlimits: {}"), `8: duplicate key "limits", first given at line 7`},
		{inCase("expect: none\nlimits: {memory: 512Mi}"), `7: "512Mi" is a Kubernetes quantity; Docker spells it 512m`},
		{inCase("expect: none\nlimits: {cpus: 250m}"), "7: Docker spells it 0.25"},
		{inCase("expect: none\nlimits:\n  memory:"), "8: a value is missing"},
		{inCase("expect: none\nlimits: {pids-limit: 4}"), "7: init: false"},
		{inCase("expect: none\nlimits: {tmpfs: '/x:bind'}"), `7: "bind" is not supported`},
		{inCase("expect: none\nlimits: {tmpfs: /x/../sys/fs/cgroup}"), "7: outside /proc, /sys"},
		{inCase("expect: none\ntimeout: 60"), "7: with its unit"},
		{inCase("expect: none\nrepeat: 0"), "7: repeat is 0"},
		{inCase("expect: none\nimage: alpine"), "7: both workload and image"},
		{inCase("expect: none\nneeds: {cgroup: 2}"), `7: did you mean "v2"`},
		{inCase("expect: none\ngo: '1.25'") + "matrix: {go: ['1.24']}\n", "7: the matrix at line 8 sets go too"},
		{inCase("expect: none") + "matrix:\n  limits.memroy: [1g]\n", `8: did you mean "memory"`},
		{inCase("expect: none") + "table: [outcom]\n", `7: did you mean "outcome"`},
		{inCase("expect: none") + "  - {name: a}\n", "7: at line 4 already"},
	})
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add(inCase("<<: {expect: none}"))
	f.Fuzz(func(t *testing.T, text string) {
		lab, err := Parse("lab.yaml", []byte(text), Options{})
		if err == nil && len(lab.Cases) == 0 || err != nil && !strings.HasPrefix(err.Error(), "lab.yaml:") {
			t.Errorf("got %v, %v", lab, err)
		}
	})
}

func TestWhichCasesCheckGrowthButNotSpeed(t *testing.T) {
	for checks, want := range map[string]bool{
		"growth_bound < 1*MiB, busy.errors == 0": true,
		"growth_bound < 1*MiB, busy.p99_ms < 9":  false,
		"growth_bound < 1*MiB, nr_throttled < 9": false,
		"oom_kills == 0":                         false,

		`growth_bound < 1*MiB, 'file("cpu.stat", "usage_usec") < 9'`: false,
		"{check: growth_bound < 1*MiB, when: busy.p99_ms < 9}":       false,
	} {
		l := mustParse(t, `version: 1
name: test
cases:
  - name: a
    image: api
    steps: [{load: {url: "http://app:80/", rate: 9, duration: 9s}, name: busy}]
    expect: [`+checks+"]\n", Options{})
		if got := l.Cases[0].ChecksGrowthButNotSpeed(); got != want {
			t.Errorf("%s: got %v", checks, got)
		}
	}
}
