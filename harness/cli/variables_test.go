package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/redact"
)

func TestAContainersPathIsNotTakenForTheCache(t *testing.T) {
	t.Setenv("CGROUPLAB_CACHE", "")
	t.Setenv("XDG_CACHE_HOME", "/cache")
	const path = "/var/cache/nginx"
	if masked := redact.New(nil, pathVariables("/cache/cgrouplab")...).Text(path); masked != path {
		t.Errorf("%s became %s", path, masked)
	}
}

func TestAMaskedPathStillWorksInAShell(t *testing.T) {
	for _, test := range []struct{ own, xdg, cacheDir string }{
		{"", "", "/home/private/.cache/cgrouplab"},
		{"", "/scratch/private/", "/scratch/private/cgrouplab"},
		{"/data/private", "", "/data/private"},
	} {
		t.Setenv("HOME", "/home/private")
		t.Setenv("CGROUPLAB_CACHE", test.own)
		t.Setenv("XDG_CACHE_HOME", test.xdg)
		path := test.cacheDir + "/tools/kubectl"
		masked := redact.New(nil, pathVariables(test.cacheDir)...).Text(path)
		if strings.Contains(masked, "private") || strings.ReplaceAll(os.ExpandEnv(masked), "//", "/") != path {
			t.Errorf("%s became %s", path, masked)
		}
	}
}
