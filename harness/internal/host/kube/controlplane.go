package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/vm"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
)

const (
	// contextName is the one context in an ephemeral cluster's kubeconfig.
	contextName         = "cgrouplab"
	controlPlaneTimeout = 2 * time.Minute
	egressName          = "egress.sock"
)

// A controlPlane is a control plane on loopback.
type controlPlane struct {
	vms       *vm.Manager
	config    Config
	dir       string
	address   string // of the API server
	authority *keyPair
	admin     *keyPair
	daemons   map[string]*proc.Daemon
	client    *Client
}

func (p *controlPlane) path(name string) string { return filepath.Join(p.dir, name) }
func (p *controlPlane) kubeconfig() string      { return p.path("kubeconfig") }

// startAPI starts etcd and the API server. The other components can start while the nodes boot.
func (p *controlPlane) startAPI(ctx context.Context) error {
	ports, err := freePorts(3)
	if err != nil {
		return err
	}
	p.address = "127.0.0.1:" + ports[0]
	if err := p.writeFiles(); err != nil {
		return err
	}
	etcd := "https://127.0.0.1:" + ports[1]
	peer := "https://127.0.0.1:" + ports[2]
	ca := p.path("ca.pem")
	own := p.path("admin.pem")
	err = p.run("etcd", "--data-dir="+p.path("etcd"),
		"--unsafe-no-fsync", "--heartbeat-interval=20", "--election-timeout=100",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd, "--client-cert-auth", "--trusted-ca-file="+ca,
		"--cert-file="+own, "--key-file="+own,
		"--listen-peer-urls="+peer, "--peer-client-cert-auth", "--peer-trusted-ca-file="+ca, "--peer-cert-file="+own,
		"--peer-key-file="+own)
	if err != nil {
		return err
	}
	err = p.daemons["etcd"].WaitReady(ctx, "etcd", controlPlaneTimeout, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+ports[1])
		if err != nil {
			return err
		}
		return conn.Close()
	})
	if err != nil {
		return err
	}
	err = p.run(model.APIServer, "--bind-address=127.0.0.1", "--secure-port="+ports[0], "--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none",
		"--tls-cert-file="+own, "--tls-private-key-file="+own, "--client-ca-file="+ca, "--authorization-mode=Node,RBAC",
		"--anonymous-auth=false",
		"--etcd-servers="+etcd, "--etcd-cafile="+ca, "--etcd-certfile="+own, "--etcd-keyfile="+own,
		"--service-account-issuer=cgrouplab",
		"--service-account-key-file="+own, "--service-account-signing-key-file="+own,
		"--kubelet-client-certificate="+own, "--kubelet-client-key="+own,
		"--kubelet-preferred-address-types=InternalIP",
		"--egress-selector-config-file="+p.path("egress.json"), "--service-cluster-ip-range=10.96.0.0/24",
		"--allow-privileged",
		// A token in every pod would only slow its start.
		"--disable-admission-plugins=ServiceAccount")
	if err != nil {
		return err
	}
	if p.client, err = Connect(&clientcmd.ClientConfigLoadingRules{ExplicitPath: p.kubeconfig()},
		contextName); err != nil {
		return err
	}
	return p.daemons[model.APIServer].WaitReady(ctx, model.APIServer, controlPlaneTimeout,
		func(ctx context.Context) error {
			_, err := p.client.Get(ctx, "/readyz")
			return err
		})
}

func (p *controlPlane) startControllers() error {
	common := []string{"--kubeconfig=" + p.kubeconfig(), "--secure-port=0", "--leader-elect=false"}
	return errors.Join(p.run(model.Scheduler, common...),
		// The volume controllers would delete files and call addresses here, not on a node.
		p.run(model.ControllerManager,
			append(common, "--controllers=*,-persistentvolume-binder,-persistentvolume-expander,-attachdetach",
				"--flex-volume-plugin-dir="+p.path("volumes"))...))
}

func (p *controlPlane) run(name string, args ...string) (err error) {
	cmd := exec.Command(p.config.programs[name], slices.Concat(args, p.config.flags(name))...)
	cmd.Dir, cmd.Env = p.dir, []string{"HOME=" + p.dir} // none of the user's ETCD_ or proxy variables
	daemon, err := proc.Start(cmd, proc.Options{
		Session: p.vms.Session.ID, Log: p.path(name + ".log"), Keep: p.vms.Keep,
	})
	if err == nil {
		p.daemons[name] = daemon
	}
	return err
}

func (p *controlPlane) writeFiles() (err error) {
	if p.authority, err = issue(nil, "cgrouplab", "cgrouplab"); err != nil {
		return err
	}
	if p.admin, err = issue(p.authority, "admin", "system:masters", net.IPv4(127, 0, 0, 1)); err != nil {
		return err
	}
	// All outgoing connections of the API server, such as to a webhook in an untrusted manifest, go through the tunnel,
	// which leads only to the kubelets.
	via := fmt.Sprintf(`{"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": %q}}}`, p.path(egressName))
	egress := fmt.Appendf(nil, `{"apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration",
		"egressSelections": [{"name": "cluster", "connection": %s}, {"name": "controlplane", "connection": %[1]s}]}`,
		via)
	for name, data := range map[string][]byte{
		"ca.pem": p.authority.certPEM, "admin.pem": p.admin.bothPEM, "egress.json": egress,
	} {
		err = errors.Join(err, os.WriteFile(p.path(name), data, 0o600))
	}
	return errors.Join(err, p.useNamespace("default"))
}

// useNamespace writes the kubeconfig, with the namespace that kubectl is to use.
func (p *controlPlane) useNamespace(namespace string) error {
	data, err := p.kubeconfigFor(p.admin, p.address, namespace)
	if err != nil {
		return err
	}
	return os.WriteFile(p.kubeconfig(), data, 0o600)
}

func (p *controlPlane) kubeconfigFor(user *keyPair, address, namespace string) ([]byte, error) {
	return clientcmd.Write(api.Config{
		CurrentContext: contextName,
		Contexts: map[string]*api.Context{
			contextName: {Cluster: contextName, AuthInfo: contextName, Namespace: namespace},
		},
		Clusters: map[string]*api.Cluster{
			contextName: {Server: "https://" + address, CertificateAuthorityData: p.authority.certPEM},
		},
		AuthInfos: map[string]*api.AuthInfo{
			contextName: {ClientCertificateData: user.certPEM, ClientKeyData: user.bothPEM},
		},
	})
}

// stop kills the programs, which have nothing to save, and removes their files.
func (p *controlPlane) stop() {
	for _, daemon := range p.daemons {
		daemon.Stop(0)
	}
	_ = os.RemoveAll(p.dir) // the session's end tries again
}

func freePorts(n int) (ports []string, err error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		ports = append(ports, port)
	}
	return ports, nil
}
