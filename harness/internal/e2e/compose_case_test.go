//go:build integration

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/composecase"
)

func TestComposeServiceRunsAfterItsDependencies(t *testing.T) {
	file := testenv.File(t, "compose.yaml", strings.ReplaceAll(`
services:
  my-db:
    image: SHELL
    command: [bash, -c, "sleep 1; echo >/state/ready; sleep 300"]
    tmpfs: /state:mode=1777
    healthcheck: {test: cat /state/ready}
  migrate:
    image: SHELL
    command: [getent, hosts, my-db]
    depends_on: {my-db: {condition: service_healthy}}
  api:
    image: SHELL
    entrypoint: [bash, -c]
    command: ["cat /etc/api.conf; echo $$GREETING; sleep 300"]
    environment: {GREETING: hello}
    volumes: ["./api.conf:/etc/api.conf:ro"]
    healthcheck: {test: [CMD, getent, hosts, api]}
    depends_on: {migrate: {condition: service_completed_successfully}}
`, "SHELL", bashImage(t)))
	write := func(name string, data []byte) string {
		path := filepath.Join(filepath.Dir(file), name)
		if err := os.WriteFile(path, data, 0o644); err != nil {
			t.Fatal(err)
		}
		return path
	}
	write("api.conf", []byte("copied\n"))
	c, err := composecase.Load(t.Context(), file, "api")
	b := c.Builder
	if err != nil {
		t.Fatal(err)
	}
	b.SetName("api")
	b.AddChecks(`api.stdout == "copied\nhello\n"`, `migrate.stdout startsWith "127.0.0.1"`,
		"my_db.running", "my_db.memory_max == 2*GiB")
	run := cgrouplab(t, "run", both, write("lab.yaml", testenv.Must(lab.TextWithTable("compose", nil, b))(t)))
	run.Want(t, 0, "All 2 runs passed").WantNoCautions(t)
	wantNoTrace(t, run.Records[0].RunID)
}
