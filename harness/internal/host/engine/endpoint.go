package engine

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/connhelper"
	"github.com/docker/cli/cli/connhelper/commandconn"
	"github.com/docker/cli/cli/connhelper/ssh"
	clicontext "github.com/docker/cli/cli/context"
	dockercontext "github.com/docker/cli/cli/context/docker"
	"github.com/docker/cli/cli/context/store"
	cliflags "github.com/docker/cli/cli/flags"
	"github.com/docker/cli/opts"
	"github.com/moby/moby/client"
	"github.com/spf13/pflag"
)

// namedEndpoint returns where the environment or a Docker context says that the
// engine is, or nil if they do not say.
func namedEndpoint(name string) (*endpoint, error) {
	if name == Podman {
		return podmanEndpoint(os.Getenv("CONTAINER_HOST"))
	}
	if host := os.Getenv(client.EnvOverrideHost); host != "" {
		at, err := dockerHostEndpoint(host)
		if err != nil {
			return nil, fmt.Errorf("DOCKER_HOST=%s cannot be used: %w", host, err)
		}
		return at, nil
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

// dockerHostEndpoint reads DOCKER_HOST and the TLS variables with the Docker CLI's own code.
func dockerHostEndpoint(host string) (*endpoint, error) {
	options, flags := cliflags.NewClientOptions(), new(pflag.FlagSet)
	options.InstallFlags(flags)
	// Unlike the CLI, Docker's client libraries take this variable alone as a request for TLS.
	options.TLS = options.TLS || os.Getenv(client.EnvOverrideCertPath) != ""
	options.SetDefaultOptions(flags)

	var resolved dockercontext.Endpoint
	var err error
	if resolved.Host, err = opts.ParseHost(options.TLS, host); err != nil {
		return nil, err
	}
	if tls := options.TLSOptions; tls != nil && strings.HasPrefix(resolved.Host, "tcp://") {
		resolved.SkipTLSVerify = tls.InsecureSkipVerify
		if resolved.TLSData, err = clicontext.TLSDataFromFiles(tls.CAFile, tls.CertFile, tls.KeyFile); err != nil {
			return nil, err
		}
	}
	return dockerEndpoint(resolved)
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
	return dockerEndpoint(secured)
}

func dockerEndpoint(resolved dockercontext.Endpoint) (*endpoint, error) {
	options, err := resolved.ClientOpts()
	if err != nil {
		return nil, err
	}
	overSSH, err := connhelper.GetConnectionHelper(resolved.Host)
	if overSSH != nil {
		dial := func(ctx context.Context) (net.Conn, error) { return overSSH.Dialer(ctx, "", "") }
		options = append(dialing(limitLogins(dial)), client.WithAPIVersionFromEnv())
	}
	return &endpoint{resolved.Host, options}, err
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
	dial := func(ctx context.Context) (net.Conn, error) { return commandconn.New(ctx, "ssh", args...) }
	return &endpoint{host, dialing(limitLogins(dial))}, err
}
