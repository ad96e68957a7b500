package composecase

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
)

// write creates files in a new directory, and returns the path of compose.yaml there.
func write(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "compose.yaml")
}

// mustLoad returns the parsed case of a service, and what was left out as one text.
func mustLoad(t *testing.T, service, file string) (*lab.Case, string) {
	t.Helper()
	b, err := Load(t.Context(), file, service)
	if err != nil {
		t.Fatal(err)
	}
	b.SetName("test")
	b.SetNoChecks()
	l, err := lab.Build("test", lab.Options{}, b.Builder)
	if err != nil {
		t.Fatal(err)
	}
	return l.Cases[0], strings.Join(b.LeftOut, "\n")
}

func wantList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func wantTexts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

const shop = `
services:
  node:
    image: shop:${TAG}
    entrypoint: node
    command: server.js --name "a b"
    user: "1000"
    working_dir: /app
    env_file: api.env
    environment: {MODE: "null", EMPTY: $CGROUPLAB_TEST_UNSET, OTHER: "${CGROUPLAB_TEST_DEFAULT:-x}"}
    mem_limit: 100m
    shm_size: 128m
    links: ["my-db:database"]
    healthcheck: {test: curl localhost, interval: 10s, timeout: 2s, retries: 2, start_period: 6s}
    depends_on:
      migrate: {condition: service_completed_successfully}
      my-db: {condition: service_healthy}
  migrate:
    image: health
    depends_on: {my-db: {condition: service_healthy}}
  my-db:
    image: postgres:17
    profiles: [data]
    healthcheck: {test: [CMD, pg_isready]}
    networks: {default: {aliases: [pg]}}
    deploy: {resources: {limits: {memory: 256m, cpus: "0.3"}}}
    ulimits: {nofile: 4096}
  admin: {build: .}
`

func TestAServiceStartsAfterItsDependencies(t *testing.T) {
	file := write(t, map[string]string{"compose.yaml": shop, ".env": "TAG=7\n", "api.env": "FROM_FILE=1\n"})
	c, leftOut := mustLoad(t, "node", file)
	var steps []string
	for _, step := range c.Steps {
		steps = append(steps, step.Text)
	}
	wantList(t, "steps", steps, "start my_db", "healthy my_db", "start migrate",
		`wait migrate.outcome == "completed"`, "start service_node", "healthy service_node")
	wantList(t, "host names", c.HostNames(), "my_db", "my-db", "pg", "database", "migrate", "service_node", "node")

	db, migrate, api := c.Containers[0], c.Containers[1], c.Containers[2]
	wantList(t, "limits of my-db", db.Limits.Flags(), "--memory=256m", "--cpus=0.3", "--ulimit=nofile=4096")
	wantList(t, "limits of migrate", migrate.Limits.Flags(), "--memory=2g", "--memory-swap=2g")
	wantList(t, "limits of node", api.Limits.Flags(), "--shm-size=128m")
	wantList(t, "command", api.OwnCommand(), "node", "server.js", "--name", "a b")
	wantList(t, "health check of my-db", c.Steps[1].Args, "pg_isready")
	wantList(t, "health check of node", c.Steps[5].Args, "/bin/sh", "-c", "curl localhost")
	wantList(t, "settings",
		[]string{api.Image, migrate.Image, api.User, api.Workdir, api.Env["FROM_FILE"], api.Env["MODE"]},
		"shop:7", "health", "1000", "/app", "1", "null")
	if !c.Network || c.Steps[5].Timeout != 30*time.Second {
		t.Errorf("network is %v, and the wait for node may take %v", c.Network, c.Steps[5].Timeout)
	}
	wantTexts(t, leftOut, "not started: admin.", "CGROUPLAB_TEST_UNSET is not set")
	if strings.Contains(leftOut, "ignored") || strings.Contains(leftOut, "CGROUPLAB_TEST_DEFAULT") {
		t.Errorf("too much is said to be left out:\n%s", leftOut)
	}
}

func TestNothingOfTheHostIsGranted(t *testing.T) {
	outside := write(t, map[string]string{"compose.yaml": ""})
	file := write(t, map[string]string{"app.conf": "", "site.conf": "", "password": "", "compose.override.yaml": "",
		"compose.yaml": `
services:
  api:
    image: api
    privileged: true
    cap_add: [SYS_ADMIN]
    network_mode: host
    pid: host
    ports: ["80:8080"]
    ulimits: {rtprio: 99}
    deploy: {replicas: 3}
    tmpfs: /run
    configs: [site, inline]
    secrets: [password]
    volumes:
      - ./app.conf:/etc/app.conf:ro
      - ./app.conf:/writable
      - ` + outside + `:/outside:ro
      - ./link:/link:ro
      - ./missing:/missing:ro
      - data:/data
      - {type: tmpfs, target: /scratch, tmpfs: {size: 8m}}
volumes: {data: {}}
configs: {site: {file: site.conf}, inline: {content: x}}
secrets: {password: {file: password}}
`})
	if err := os.Symlink(outside, filepath.Join(filepath.Dir(file), "link")); err != nil {
		t.Fatal(err)
	}
	c, leftOut := mustLoad(t, "", file)
	var copies []string
	for _, file := range c.Containers[0].Copies() {
		copies = append(copies, filepath.Base(file.From)+" "+file.To)
	}
	wantList(t, "copies", copies, "app.conf /etc/app.conf", "password /run/secrets/password", "site.conf /site")
	wantList(t, "limits", c.Containers[0].Limits.Flags(), "--tmpfs=/run", "--tmpfs=/scratch:size=8m")
	wantTexts(t, leftOut, "api: These keys are ignored: cap_add, deploy.replicas, network_mode, pid, privileged.",
		"not published: 8080", "ulimit rtprio", "/writable is left out", "/outside, because its source is outside",
		"/link, because its source is outside", "/missing, because its source does not exist", "volume at /data",
		"config inline", "compose.override.yaml, which is not merged")
}

func TestAServiceOverridesTheOneThatItExtends(t *testing.T) {
	file := write(t, map[string]string{
		"base.yaml":    "services: {api: {image: a, command: [x]}}",
		"compose.yaml": "services: {api: {image: b, extends: {file: base.yaml, service: api}}}",
	})
	c, _ := mustLoad(t, "api", file)
	wantList(t, "image and command", append([]string{c.Containers[0].Image}, c.Containers[0].Args...), "b", "x")
}

func TestMistakes(t *testing.T) {
	for _, test := range []struct{ services, service, want string }{
		{"{api: {image: a}}", "apii", `did you mean "api"`},
		{"{api: {image: a}, db: {image: b}}", "", "choose one of api, db"},
		{"{api: {image: a, depends_on: [db]}}", "api", "db"},
		{"{a: {image: a, depends_on: [b]}, b: {image: b, depends_on: [a]}}", "a", "cycle"},
		{"{a-b: {image: a, depends_on: [a_b]}, a_b: {image: b}}", "a-b", "both be the container a_b"},
		{"{a: {image: a, depends_on: {b: {condition: service_healthy}}}, b: {image: b, healthcheck: {disable: true}}}",
			"a", "its health check is disabled"},
	} {
		file := write(t, map[string]string{"compose.yaml": "services: " + test.services})
		_, err := Load(t.Context(), file, test.service)
		if err == nil {
			t.Errorf("%s was accepted", test.services)
			continue
		}
		wantTexts(t, err.Error(), file, test.want)
	}
}

func TestContainerNamesAreValid(t *testing.T) {
	long := strings.Repeat("a", 60)
	for _, service := range []string{"api", "my-db.1", "3scale", "_x", "host", "running", "in", long} {
		if name := ContainerName(service); !lab.IsValidName(name) {
			t.Errorf("%s becomes %s", service, name)
		}
	}
}

func TestIsCompose(t *testing.T) {
	dir := filepath.Dir(write(t, map[string]string{
		"stack.yaml": "services: {a: {image: a, ports: !reset []}}", "compose.yaml": "version: 1\ncases: []",
		"docker-compose.yml": "services: [", "broken.yaml": "cases: [",
	}))
	for name, want := range map[string]bool{
		"stack.yaml": true, "compose.yaml": false, "docker-compose.yml": true, "broken.yaml": false,
		"compose.yml": false, ".": false,
	} {
		if got := IsCompose(filepath.Join(dir, name)); got != want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
