//go:build integration

package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

func TestNoValueFromOutsideReachesWhatSizeWrites(t *testing.T) {
	image := testenv.ImageOf(t, "example/env:1", nil, testenv.Programs(t, "sh", "env", "cat", "sleep")...)
	inputs := map[string]string{
		"compose.yaml": `services:
  job:
    image: ` + image + `
    command: [sh, -c, "env; cat /run/secrets/license /etc/other; echo $$1; sleep 1", sh, "-k${FROM_DOTENV}"]
    env_file: app.env
    environment: {PASSED_ON: , URL: "db://x/${FROM_DOTENV}", POSTGRES_PASSWORD: hidden-6}
    secrets: [license, {source: license, target: /etc/other}]
secrets: {license: {file: ./license.txt}}
`,
		"app.env": "STRIPE_SK=hidden-1\nWORKERS=4\n", ".env": "FROM_DOTENV=hidden-2\n", "license.txt": "hidden-3\n",
	}
	dir := t.TempDir()
	for name, text := range inputs {
		testenv.Must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))(t)
	}
	t.Setenv("PASSED_ON", "hidden-4")
	sized := in(t, dir, "size", "compose.yaml", "--only=memory", "--prove=1", "--save=guard.yaml").
		Want(t, 0, "holds no value for FROM_DOTENV, PASSED_ON, POSTGRES_PASSWORD and STRIPE_SK")
	in(t, dir, "run", "./guard.yaml").Want(t, 2, "the lab needs a value for")
	guarded := in(t, dir, "run", "./guard.yaml", "--repeat=1", "--format=transcript", "--env-file=app.env",
		"--env-file=.env", "-e", "PASSED_ON", "-e", "POSTGRES_PASSWORD=hidden-5").
		Want(t, 0, "STRIPE_SK=$(STRIPE_SK)", "WORKERS=4", "URL=db://x/$(FROM_DOTENV)")

	written := sized.Stdout + sized.Stderr + guarded.Stdout + guarded.Stderr
	testenv.Must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && inputs[entry.Name()] == "" {
			written += string(testenv.Must(os.ReadFile(path))(t))
		}
		return err
	}))(t)
	if i := strings.Index(written, "hidden-"); i >= 0 {
		t.Errorf("a secret was written: %s", written[max(i-200, 0):i+8])
	}
}
