package image

import (
	"path"
	"path/filepath"
	"testing"
)

// These programs are compiled when a user first needs them, so a package that has moved would not fail our own build.
func TestEveryProgramHasItsSourceEmbedded(t *testing.T) {
	dirs, _ := filepath.Glob("../../../../images/*/main.go")
	for i, main := range dirs {
		dirs[i] = "images/" + filepath.Base(filepath.Dir(main))
	}
	for _, p := range []Program{Agent, CgroupHelper, Loadgen, Node, GuestAgent} {
		dirs = append(dirs, path.Join(agentDir, string(p)))
	}
	for _, dir := range dirs {
		if files, err := embedded(dir); err != nil || files[dir+"/main.go"] == nil {
			t.Errorf("%s: got %d files, %v", dir, len(files), err)
		}
	}
	if files, _ := embedded("images/memhog"); files["images/internal/workload/workload.go"] == nil {
		t.Error("an imported package is missing")
	}
	if _, err := embedded(agentDir + "/moved"); err == nil {
		t.Error("a package that does not exist was accepted")
	}
}
