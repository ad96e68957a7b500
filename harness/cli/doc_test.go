package cli

import (
	"os"
	"path/filepath"
	"testing"
)

func TestASaveThatWasMadeMeanwhileIsKept(t *testing.T) {
	name := filepath.Join(t.TempDir(), "post.md")
	if err := os.WriteFile(name, []byte("saved meanwhile"), 0o600); err != nil {
		t.Fatal(err)
	}
	err := stalePage{name: name, source: []byte("as it was read"), updated: []byte("updated")}.save()
	left, _ := os.ReadDir(filepath.Dir(name))
	if now, _ := os.ReadFile(name); err == nil || string(now) != "saved meanwhile" || len(left) != 1 {
		t.Errorf("got %v, with the text %q and the files %v", err, now, left)
	}
}
