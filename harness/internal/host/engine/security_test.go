package engine

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"time"
)

// createRequest returns the body with which a container is created on an engine that describes itself with info.
func createRequest(t *testing.T, name, info string, ephemeral bool) string {
	t.Helper()
	var body []byte
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Api-Version", "1.44")
		w.Header().Set("Libpod-Api-Version", "5.0.0")
		reply := "{}"
		switch path.Base(r.URL.Path) {
		case "info":
			reply = info
		case "create":
			body, _ = io.ReadAll(r.Body)
		}
		_, _ = io.WriteString(w, reply)
	}))
	defer server.Close()
	dial := func(context.Context) (net.Conn, error) { return net.Dial("tcp", server.Listener.Addr().String()) }
	e, err := Dial(t.Context(), name, "test", dial, nil, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	if ephemeral {
		e.stop = func() {}
	}
	if _, err := e.Create(t.Context(), Spec{Image: "app"}); err != nil {
		t.Fatal(err)
	}
	return string(body)
}

func TestOnlyTheSnapGoesWithoutNoNewPrivileges(t *testing.T) {
	for root, want := range map[string]bool{"/var/lib/docker": true, "/var/snap/docker/common/var-lib-docker": false} {
		request := createRequest(t, Docker, `{"DockerRootDir": "`+root+`"}`, false)
		if strings.Contains(request, "no-new-privileges") != want {
			t.Errorf("with the root %s, the request is %s", root, request)
		}
	}
}

func TestOnlyAnEphemeralPodmanGoesWithoutSELinuxLabels(t *testing.T) {
	for _, ephemeral := range []bool{true, false} {
		request := createRequest(t, Podman, `{"host": {"security": {"selinuxEnabled": true}}}`, ephemeral)
		if strings.Contains(request, `"selinux_opts":["disable"]`) != ephemeral {
			t.Errorf("with ephemeral %t, the request is %s", ephemeral, request)
		}
	}
}
