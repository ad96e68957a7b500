package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/connhelper/commandconn"
	"github.com/docker/cli/cli/connhelper/ssh"
	dockercontext "github.com/docker/cli/cli/context/docker"
	"github.com/docker/cli/cli/context/store"
	"github.com/moby/moby/client"
)

// localTimeout is how long a call to an engine outside a VM may take.
const localTimeout = 30 * time.Second

// These are the causes when no engine is listening, and when none can be started.
var (
	ErrNotRunning   = errors.New("is not running")
	ErrNotInstalled = errors.New("is not installed")
)

// Find connects to the engine that the user has running. An address that the user has named must answer. Otherwise the
// usual addresses are tried in order.
func Find(ctx context.Context, name string) (*Engine, error) {
	named, err := namedEndpoint(name)
	if err == nil && named != nil {
		var e *Engine
		if e, err = connect(ctx, name, *named, nil, localTimeout); err == nil || errors.Is(err, errOtherEngine) {
			return e, err
		}
	}
	if err != nil {
		return nil, namedError(name, named, err)
	}
	failure := fmt.Errorf("%s %w", name, ErrNotRunning)
	for _, socket := range usualSockets(name) {
		err := probeSocket(socket)
		if errors.Is(err, fs.ErrPermission) && name == Docker {
			failure = fmt.Errorf("%w, or use --engine podman", noPermission(socket))
		}
		if err != nil {
			continue
		}

		if e, err := connect(ctx, name, socketEndpoint(socket), nil, localTimeout); !errors.Is(err, errOtherEngine) {
			return e, err
		}
	}
	return nil, failure
}

func socketEndpoint(socket string) endpoint {
	return endpoint{"unix://" + socket, []client.Opt{client.WithHost("unix://" + socket)}}
}

func usualSockets(name string) []string {
	user := cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), fmt.Sprintf("/run/user/%d", os.Getuid()))
	if name == Docker {
		return []string{"/var/run/docker.sock", filepath.Join(user, "docker.sock")}
	}
	sockets := []string{
		filepath.Join(user, "podman", "podman.sock"),
		"/run/podman/podman.sock",
		filepath.Join(os.TempDir(), "podman", "podman-machine-default-api.sock"),
	}
	// Some users point DOCKER_HOST at podman.
	if socket, ok := strings.CutPrefix(os.Getenv(client.EnvOverrideHost), "unix://"); ok {
		sockets = append(sockets, socket)
	}
	return sockets
}

// namedEndpoint returns where the environment or a Docker context says that the
// engine is, or nil if they do not say.
func namedEndpoint(name string) (*endpoint, error) {
	if name == Podman {
		return podmanEndpoint(os.Getenv("CONTAINER_HOST"))
	}
	if host := os.Getenv(client.EnvOverrideHost); host != "" {
		options, err := (&dockercontext.Endpoint{EndpointMeta: dockercontext.EndpointMeta{Host: host}}).ClientOpts()
		switch own := func(name string) string { return filepath.Join(config.Dir(), name) }; {
		case !strings.HasPrefix(host, "tcp://"):
		case os.Getenv(client.EnvOverrideCertPath) != "":
			options = []client.Opt{client.WithTLSClientConfigFromEnv(), client.WithHost(host)}
		case os.Getenv(client.EnvTLSVerify) != "":
			options = []client.Opt{
				client.WithTLSClientConfig(own("ca.pem"), own("cert.pem"), own("key.pem")), client.WithHost(host),
			}
		}
		return &endpoint{host, options}, err
	}
	current := cmp.Or(os.Getenv("DOCKER_CONTEXT"), config.LoadDefaultConfigFile(io.Discard).CurrentContext)
	if current == "" || current == "default" {
		return nil, nil
	}
	at, err := contextEndpoint(current)
	if err != nil {
		return nil, fmt.Errorf("the Docker context %q cannot be used: %w; see docker context ls", current, err)
	}
	return at, nil
}

func contextEndpoint(name string) (*endpoint, error) {
	contexts := store.New(config.ContextStoreDir(), store.NewConfig(nil,
		store.EndpointTypeGetter(dockercontext.DockerEndpoint, func() any { return &dockercontext.EndpointMeta{} })))
	metadata, err := contexts.GetMetadata(name)
	if err != nil {
		return nil, err
	}
	meta, err := dockercontext.EndpointFromContext(metadata)
	if err != nil {
		return nil, err
	}
	secured, err := dockercontext.WithTLSData(contexts, name, meta)
	if err != nil {
		return nil, err
	}
	options, err := secured.ClientOpts()
	return &endpoint{meta.Host, options}, err
}

func podmanEndpoint(host string) (*endpoint, error) {
	if host == "" {
		return nil, nil
	}
	if !strings.HasPrefix(host, "ssh://") {
		return &endpoint{host, []client.Opt{client.WithHost(host)}}, nil
	}
	remote, err := ssh.ParseURL(host)
	if err != nil {
		return nil, fmt.Errorf("CONTAINER_HOST: %w", err)
	}
	var flags []string
	if key := os.Getenv("CONTAINER_SSHKEY"); key != "" {
		flags = []string{"-i", key}
	}
	command := []string{"podman", "system", "dial-stdio"}
	if remote.Path != "" {
		command = []string{"podman", "--url=unix://" + remote.Path, "system", "dial-stdio"}
	}
	args, err := remote.Command(flags, command...)
	return &endpoint{
		host, dialing(func(ctx context.Context) (net.Conn, error) { return commandconn.New(ctx, "ssh", args...) }),
	}, err
}

// A NamedError says that the engine which the user named, by a variable or a Docker context, cannot be used.
type NamedError struct{ error }

func namedError(name string, at *endpoint, err error) NamedError {
	if at != nil {
		// The client library does not keep the cause of a failed connection.
		socket, ok := strings.CutPrefix(at.address, "unix://")
		if ok && errors.Is(probeSocket(socket), fs.ErrPermission) {
			return NamedError{fmt.Errorf("%s: %w", name, noPermission(socket))}
		}
	}
	return NamedError{
		fmt.Errorf("%w; start it, or change the DOCKER_HOST, Docker context or CONTAINER_HOST that names it", err),
	}
}

func noPermission(socket string) error {
	return fmt.Errorf("you have no permission to open %s; join the group that owns it and log in again", socket)
}

// probeSocket tests whether a socket accepts a connection.
func probeSocket(socket string) error {
	conn, err := net.DialTimeout("unix", socket, localTimeout)
	if err != nil {
		return err
	}
	return conn.Close()
}
