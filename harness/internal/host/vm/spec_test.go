package vm

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestASpecReadsBackAsItself(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	choices := [][]string{
		{"cpus=1", "cpus=4"}, {"memory=1536m", "memory=2G"}, {"swap=1g", "swap=0"}, {"release=trixie", "release=forky"},
		{"kernel=6.1", "kernel=6.12", "kernel=7.x"}, {"arch=amd64", "arch=arm64"}, {"mglru=on", "mglru=off"},
		{"runtime=crun", "runtime=runc@1.4.1"}, {"driver=systemd", "driver=cgroupfs"}, {"rootless"}, {"slow-disk"},
	}
	for range 500 {
		text := "vm:v2"
		for _, i := range random.Perm(len(choices))[:random.IntN(len(choices)+1)] {
			text += "," + choices[i][random.IntN(len(choices[i]))]
		}
		spec, err := ParseSpec(text)
		spec = spec.WithDefaults()
		again, againErr := ParseSpec(spec.String())
		if err != nil || againErr != nil || again.WithDefaults() != spec {
			t.Fatalf("%s became %s: %v, %v", text, spec, err, againErr)
		}
	}
}

func TestBadSpecs(t *testing.T) {
	for text, want := range map[string]string{
		"vm:v3":                       "did you mean",
		"vm:v2,cpu=2":                 `did you mean "cpus"`,
		"vm:v2,memory=2Gi":            `"2Gi"`,
		"vm:v2,cpus=0":                "from 1 to",
		"vm:v1,rootless":              "use vm:v2",
		"vm:v2,runtime=runc@1;reboot": "not known",
		"vm:v1,release=forky":         "does not boot on cgroup v1",
		"vm:v1,kernel=6.12":           "without the memory controller",
		"vm:v2,kernel=6.8":            "Debian offers 6.1, 6.12, 7",
		"vm:v2,store=containerd":      "add release=forky",
		"vm:v2,arch=aarch64":          "arm64",
		"vm:v2,rootless=false":        "takes no value",
	} {
		if _, err := ParseSpec(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParseSpec(f *testing.F) {
	f.Add("vm:v2,cpus=2,memory=1.5g,swap=1g,release=trixie,runtime=runc@1.4.1,driver=systemd,rootless")
	f.Fuzz(func(t *testing.T, text string) {
		spec, err := ParseSpec(text)
		spec = spec.WithDefaults()
		again, againErr := ParseSpec(spec.String())
		if err == nil && (againErr != nil || again.WithDefaults() != spec) {
			t.Errorf("%q became %s: %v", text, spec, againErr)
		}
	})
}
