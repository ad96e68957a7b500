//go:build integration && slow

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

const shopCompose = `name: shop
services:
  api:
    image: shop-api
    command: [python3, /shop.py]
    network_mode: none
    volumes: ["./shop.py:/shop.py:ro"]
    mem_limit: 32m # a guess
    memswap_limit: 32m
`

// TestFromAnIncidentToAGuard types the README's first example and the guides, for a service that its traffic kills.
func TestFromAnIncidentToAGuard(t *testing.T) {
	servers := testenv.ServersDir(t)
	dir := project(t, map[string]string{
		"compose.yaml": shopCompose, "requests.txt": blocks(t, "README.md", "http")[0],
		"shop.py": string(testenv.Must(os.ReadFile(filepath.Join(servers, "shop.py")))(t)),
	})
	compose := filepath.Join(heapsDir(t), "compose", "bin", "docker-compose")
	commitImage(t, "api:base", "HOLD=0")
	defer typed(t, dir, compose+" down --timeout 0; docker rmi api:base api:change shop-api")
	const export = `docker exec shop-api-1 python3 -c 'import urllib.request as r; r.urlopen("http://localhost:8080/export")'`
	up := compose + " up --detach\nuntil " + strings.Replace(export, "/export", "/", 1) + "; do sleep 0.1; done\n"
	typed(t, dir, "docker tag api:base shop-api\n"+up+export+" || docker wait shop-api-1").Want(t, 0, "137")

	typed(t, dir, "cgrouplab size compose.yaml#api --requests requests.txt --verify").
		Want(t, 1, "the limits do not hold", "during the load", "OOM-killed")
	run := typed(t, dir, blocks(t, "README.md", "bash")[0]).
		Want(t, 0, "The kernel OOM-killed shop-api-1", "-    mem_limit: 32m # a guess", "6 pass")
	t.Log(run.Stdout)
	typed(t, dir, "cgrouplab explain compose.yaml --strict\n"+up+strings.Repeat(export+"\n", 20)).Want(t, 0)

	for _, script := range slices.Compact(blocks(t, "docs/guides/*.md", "sh")) {
		if !strings.Contains(script, "api.lab.yaml") { // the README has the same
			// The service's container shares the image's pages, as a user's may.
			typed(t, dir, script).Want(t, 0)
		}
	}
	typed(t, dir, compose+" down --timeout 0").Want(t, 0)

	guard := "IMAGE=shop-api\n" + blocks(t, "docs/guides/gate-a-pull-request.md", "bash")[0]
	for variable, code := range map[string]int{"HOLD=0": 0, "HOLD=9": 1, "LEAK=900": 1} {
		t.Run(variable, func(t *testing.T) {
			commitImage(t, "api:change", variable)
			t.Log(typed(t, dir, guard).Want(t, code).Stdout)
		})
	}
}

func TestTheSizingManual(t *testing.T) {
	dir := project(t, nil)
	for _, script := range blocks(t, "docs/sizing.md", "sh") {
		typed(t, dir, script).Want(t, 0)
	}
}
