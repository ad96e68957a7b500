//go:build integration

package e2e

import (
	"bytes"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// A moment is the nth request to an engine that holds a text.
type moment struct {
	request string
	nth     int32
}

// A relay stands before a real engine's socket, so that a fault can be made at a
// chosen moment of a run.
type relay struct {
	listener net.Listener
	engine   string
	at       moment
	// fault is called at that moment. The request is lost unless it returns true.
	fault func() (pass bool)
	seen  atomic.Int32

	flow  sync.RWMutex // locked while the engine hangs
	mu    sync.Mutex
	conns []net.Conn
}

// newRelay has a command reach the named engine only through a relay.
func newRelay(t *testing.T, cmd *exec.Cmd, name string, at moment, fault func(*relay) bool) *relay {
	dir := openDir(t)
	r := &relay{engine: strings.TrimPrefix(testenv.Engine(t, name).Address, "unix://"), at: at}
	r.fault = func() bool { return fault(r) }
	r.listener = testenv.Must(net.Listen("unix", filepath.Join(dir, "sock")))(t)
	testenv.Must(0, os.Chmod(r.listener.Addr().String(), 0o600))(t)
	t.Cleanup(r.die)
	cmd.Env = append(cmd.Env, map[string]string{"docker": "DOCKER_HOST", "podman": "CONTAINER_HOST"}[name]+"=unix://"+
		r.listener.Addr().String())
	go r.serve()
	return r
}

// openDir returns a directory with a short path, which any user may enter.
func openDir(t *testing.T) string {
	dir := testenv.Must(os.MkdirTemp("/tmp", "e2e"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return testenv.Must(dir, os.Chmod(dir, 0o755))(t)
}

func (r *relay) serve() {
	for {
		client, err := r.listener.Accept()
		if err != nil {
			return
		}
		engine, err := net.Dial("unix", r.engine)
		if err != nil {
			return
		}
		r.mu.Lock()
		r.conns = append(r.conns, client, engine)
		r.mu.Unlock()
		go r.pass(engine, client, true)
		go r.pass(client, engine, false)
	}
}

func (r *relay) pass(to io.WriteCloser, from io.Reader, requests bool) {
	defer to.Close()
	for buf := make([]byte, 64<<10); ; {
		n, err := from.Read(buf)
		line, _, _ := bytes.Cut(buf[:n], []byte("\r\n"))
		if requests && bytes.HasSuffix(line, []byte(" HTTP/1.1")) && bytes.Contains(line, []byte(r.at.request)) &&
			r.seen.Add(1) == r.at.nth && !r.fault() {
			return
		}
		r.flow.RLock()
		_, writeErr := to.Write(buf[:n])
		r.flow.RUnlock()
		if err != nil || writeErr != nil {
			return
		}
	}
}

func (r *relay) die() {
	_ = r.listener.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		_ = conn.Close()
	}
}

// hang lets nothing more through until the test ends.
func (r *relay) hang(t *testing.T) {
	r.flow.Lock()
	t.Cleanup(func() { r.die(); r.flow.Unlock() })
}
