package toolchain

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestNewestNeverGivesAnotherVersion(t *testing.T) {
	var roots []string
	for _, name := range []string{"1.25.8", "1.25.10", "1.25.1", "1.2.2", "1.26.0"} {
		root := t.TempDir()
		roots = append(roots, root)
		err := errors.Join(os.MkdirAll(filepath.Join(root, "bin", "go"), 0o777),
			os.WriteFile(filepath.Join(root, "VERSION"), []byte("go"+name+"\ntime 2026\n"), 0o666))
		if err != nil {
			t.Fatal(err)
		}
	}
	for want, name := range map[string]string{
		"1.25": "1.25.10", "1.25.1": "1.25.1", "1.2": "1.2.2", "1.26": "1.26.0", "1.25.9": "", "1.24": "",
	} {
		if g, found := newest(append(roots, "", t.TempDir()), want); g.Name != name || found != (name != "") {
			t.Errorf("for %s, got %q; want %q", want, g.Name, name)
		}
	}
}
