package model

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestRuntimeNeeds(t *testing.T) {
	for _, test := range []struct {
		need, version string
		want          bool
	}{
		{"runc", "", true},
		{"runc@1.4", "1.4.1", true},
		{"runc@1.4", "1.40.0", false},
		{"runc@1.4.1", "1.4.10", false},
		{"crun@1.21", "1.21", true},
		{"runc>=1.3.2", "1.3.6+ds1", true},
		{"runc >= 1.3.2", "1.3.1", false},
		{"runc>=1.3.2", "1.5.0-rc.1", true},
		{"runc>=1.3.2", "", false},
		{"runc>=1.1 <1.3.2", "1.3.2", false},
	} {
		if _, versions, err := ParseRuntimeNeed(test.need); err != nil || versions.Contains(test.version) != test.want {
			t.Errorf("%s with version %q: want %t, error %v", test.need, test.version, test.want, err)
		}
	}
	for _, bad := range []string{"", "youki", "runc@1", "runc>=new", "runc 1.3", "runc@>=1.3"} {
		if _, _, err := ParseRuntimeNeed(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestEveryKernelIsOnOneSideOfABound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 7))
	for range 1000 {
		major, minor := 5+random.IntN(3), random.IntN(20)
		boundMajor, boundMinor := 5+random.IntN(3), random.IntN(20)
		kernel := fmt.Sprintf("%d.%d.%d-%d-cloud-amd64", major, minor, random.IntN(200), random.IntN(50))
		for operator, want := range map[string]bool{
			">=": major*100+minor >= boundMajor*100+boundMinor,
			"<":  major*100+minor < boundMajor*100+boundMinor,
			"":   major == boundMajor && minor == boundMinor,
		} {
			text := fmt.Sprintf("%s%d.%d", operator, boundMajor, boundMinor)
			if versions, err := ParseVersionRange(text); err != nil || versions.Contains(kernel) != want {
				t.Fatalf("%s in %s: want %t, error %v", kernel, text, want, err)
			}
		}
	}
}
