//go:build integration

package e2e

import (
	"context"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// proxyTo returns a handler that passes requests to a shared engine.
func proxyTo(t *testing.T, name string) http.Handler {
	socket := strings.TrimPrefix(testenv.Engine(t, name).Address, "unix://")
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "docker"})
	proxy.Transport = &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) },
	}
	return proxy
}

// dockerOverTCP returns a server on loopback for the shared Docker. It has not been started.
func dockerOverTCP(t *testing.T) *httptest.Server {
	server := httptest.NewUnstartedServer(proxyTo(t, "docker"))
	t.Cleanup(server.Close)
	return server
}

func TestDockerHostMeansWhatItDoesToTheCLI(t *testing.T) {
	plain, secure := dockerOverTCP(t), dockerOverTCP(t)
	plain.Start()
	secure.StartTLS()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	config := "DOCKER_CONFIG=" + filepath.Dir(testenv.File(t, "ca.pem", string(certificate)))
	plainAddress, secureAddress := plain.Listener.Addr().String(), secure.Listener.Addr().String()
	for _, test := range []struct {
		host, variable string
		works          bool
	}{
		{plainAddress, "DOCKER_TLS=", true},
		{"tcp://" + plainAddress, "DOCKER_TLS=", true},
		{"tcp://" + plainAddress, "DOCKER_TLS=1", false},
		{secureAddress, "DOCKER_TLS=1", true},
		{"tcp://" + secureAddress, "DOCKER_TLS_VERIFY=1", true},
		{"tcp://" + secureAddress, "DOCKER_TLS=", false},
	} {
		cmd := testenv.Command(t, "try", "catcg", "--engine=docker")
		cmd.Env = append(cmd.Env, config, "DOCKER_HOST="+test.host, test.variable)
		cli := exec.Command("docker", "version")
		cli.Env = cmd.Env
		run := testenv.Finish(t, cmd)
		if cliWorks := cli.Run() == nil; cliWorks != test.works || (run.Code == 0) != test.works {
			t.Errorf("%+v: the CLI works: %t; cgrouplab said:\n%s", test, cliWorks, run.Stderr)
		}
	}
}

func TestAnUnusableEngineAffectsOnlyItsOwnCases(t *testing.T) {
	file := testenv.Lab(t, `defaults: {workload: catcg, expect: [exit_code == 0]}
cases: [{name: any}, {name: docker, needs: {engine: docker}}]`)
	run := func(args ...string) testenv.Run {
		cmd := testenv.Command(t, append([]string{"run", file}, args...)...)
		cmd.Env = append(cmd.Env, "DOCKER_HOST="+testenv.Engine(t, "podman").Address)
		return testenv.Finish(t, cmd)
	}
	run("--host=local").Want(t, 0, "1 pass, 1 skip", "needs docker, which cannot be used here")
	run("--dry-run", "--format=json").Want(t, 0, `"host":"local","engine":"podman"`, `"host":"vm:v2","engine":"docker"`,
		"cases that need docker go to a VM")
	// An engine that the user asked for is never passed over in silence.
	run("--case=any", both, "--dry-run").Want(t, 3, "error: docker at")
	run("--case=docker", "--engine=docker").Want(t, 3, "use --engine podman")
	for _, r := range run("--case=any", both).Want(t, 3, "1 pass, 1 error").Records {
		if (r.Verdict == result.Pass) != (r.Host.Engine == "podman") {
			t.Errorf("%s ended in %s", r.Host.Engine, r.Verdict)
		}
	}
}
