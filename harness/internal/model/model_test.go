package model

import (
	"math/rand/v2"
	"testing"
)

func TestWeight(t *testing.T) {
	// Shares, and the weights that runc gives them before and from 1.3.2.
	for _, row := range [][3]int64{
		{0, 100, 100}, {2, 1, 1}, {25, 1, 6}, {102, 4, 17}, {512, 20, 59}, {1024, 39, 100}, {2048, 79, 174},
		{262144, 10000, 10000},
	} {
		for _, release := range []struct {
			runtime string
			version Version
			want    int64
		}{
			{"runc", Version{1, 3, 1}, row[1]}, {"runc", Version{1, 3, 2}, row[2]}, {"crun", Version{1, 22}, row[1]},
			{"crun", Version{1, 23}, row[2]},
		} {
			if got, err := Weight(release.runtime, release.version, row[0]); got != release.want || err != nil {
				t.Errorf("%s %v, %d shares: got %d, %v; want %d", release.runtime, release.version, row[0], got, err,
					release.want)
			}
		}
	}
	if _, err := Weight("runsc", Version{1}, 2); err == nil {
		t.Error("an unknown runtime was given a formula")
	}
}

func TestMoreSharesNeverWeighLess(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 10000 {
		shares := 1 + random.Int64N(300000)
		for _, formula := range []func(int64) int64{linearWeight, quadraticWeight} {
			low, high := formula(shares), formula(shares+1+random.Int64N(99))
			if low < 1 || low > high || high > 10000 {
				t.Fatalf("%d shares weigh %d, and more weigh %d", shares, low, high)
			}
		}
	}
}

func TestParseVersion(t *testing.T) {
	for text, want := range map[string]Version{
		"1.25": {1, 25}, "go1.25.8": {1, 25, 8}, "20.10.24+dfsg1": {20, 10, 24}, "1.4.0-rc.1": {1, 4},
		"v1.34.3": {1, 34, 3}, "5.15.167.4-microsoft-standard-WSL2": {5, 15, 167}, "1.26rc1": {1, 26},
	} {
		if got, err := ParseVersion(text); got != want || err != nil {
			t.Errorf("%s: got %v, %v; want %v", text, got, err, want)
		}
	}
	if (Version{1, 9}).AtLeast(Version{1, 25}) {
		t.Error("1.9 counts as at least 1.25")
	}
	if _, err := ParseVersion("latest"); err == nil {
		t.Error("latest was taken for a version")
	}
}
