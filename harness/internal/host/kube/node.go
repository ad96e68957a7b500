package kube

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/nodestats"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/vm"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
)

// nodeTimeout is how long a node may take to answer.
const nodeTimeout = 90 * time.Second

// A Node is a VM with a kubelet.
type Node struct {
	Name string
	ip   net.IP
	VM   *vm.VM
	// images holds the tags of the images that have been loaded.
	images map[string]bool

	mu         sync.Mutex
	requests   *json.Encoder
	responses  *json.Decoder
	closeAgent func()
}

func (n *Node) kubeletAddress() string { return net.JoinHostPort(n.ip.String(), kubeletPort) }

// startKubelet gives the node its identity and configuration, and starts it.
func (n *Node) startKubelet(ctx context.Context, p *controlPlane) error {
	id, err := issue(p.authority, "system:node:"+n.Name, "system:nodes", n.ip)
	if err != nil {
		return err
	}
	kubeconfig, err := p.kubeconfigFor(id, apiInVM, "")
	config, configErr := p.config.kubeletConfig()
	flags := append(p.config.flags(model.Kubelet), "--hostname-override="+n.Name, "--node-ip="+n.ip.String())

	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	for name, data := range map[string][]byte{
		"ca.pem":       p.authority.certPEM,
		"node.pem":     id.bothPEM,
		"kubeconfig":   kubeconfig,
		"kubelet.json": config,
		"flags":        []byte("FLAGS=" + strings.Join(flags, " ")),
	} {
		headerErr := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(data))})
		_, writeErr := archive.Write(data)
		err = errors.Join(err, headerErr, writeErr)
	}
	if err := errors.Join(err, configErr, archive.Close()); err != nil {
		return err
	}
	_, err = n.VM.Output(ctx, &files, "sh",
		"-ec", `tar -xmC /etc/kubernetes; ip address add "$0" dev lo; systemctl start kubelet`, n.ip.String())
	return err
}

// KubeletFailure returns an error with the end of the kubelet's log, if the kubelet has exited or has not become ready
// in time.
func (n *Node) KubeletFailure(ctx context.Context, late bool) error {
	script := `systemctl --quiet is-active kubelet || tail -n 8 /var/log/kubelet.log`
	if late {
		script = `tail -n 20 /var/log/kubelet.log`
	}
	log, err := n.VM.Output(ctx, strings.NewReader(""), "sh", "-c", script)
	if err != nil || log == "" {
		return nil // a VM that has died is noticed elsewhere
	}
	return fmt.Errorf("the kubelet of %s is not ready; its log ends:\n%s", n.Name, proc.Tail(log))
}

// checkConfig returns an error for a configuration key that the kubelet ignored, since the kubelet itself only warns.
func (n *Node) checkConfig(ctx context.Context) error {
	line, _ := n.VM.Output(ctx, strings.NewReader(""), "sh",
		"-c", `grep -m 1 -o 'strict decoding error: .*' /var/log/kubelet.log`)
	if line != "" {
		return fmt.Errorf("the kubelet does not know a key under cluster.kubelet; correct it: %s",
			strings.TrimSpace(line))
	}
	return nil
}

// Exec starts a program in the VM, and returns its input and its output.
func (n *Node) Exec(ctx context.Context, args ...string) (io.Writer, io.Reader, func()) {
	ctx, cancel := context.WithCancel(ctx)
	inR, inW := io.Pipe()
	outR, outW := io.Pipe()
	go func() {
		code, err := n.VM.Exec(ctx, inR, outW, args...)
		err = errors.Join(fmt.Errorf("%s has ended on %s, with code %d", args[0], n.Name, code), err)
		inR.CloseWithError(err)
		outW.CloseWithError(err)
	}()
	return inW, outR, func() { _, _ = inW.Close(), outR.Close(); cancel() }
}

// Poll samples the node once, and passes the response to handle. Calls of handle never overlap.
func (n *Node) Poll(files []string, handle func(nodestats.Response)) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.requests == nil {
		in, out, closeStreams := n.Exec(context.Background(), "/cgrouplab/node")
		n.requests, n.responses, n.closeAgent = json.NewEncoder(in), json.NewDecoder(out), closeStreams
	}
	defer time.AfterFunc(nodeTimeout, n.closeAgent).Stop()
	var response nodestats.Response
	err := n.requests.Encode(nodestats.Request{Files: files})
	if err == nil {
		err = n.responses.Decode(&response)
	}
	if err != nil {
		return n.VM.Failure("no longer answers as " + n.Name)
	}
	handle(response)
	return nil
}

// LoadImage loads an image into the node, unless it is already there.
func (n *Node) LoadImage(ctx context.Context, tag, archivePath string) error {
	if n.images[tag] {
		return nil
	}
	archive, err := os.Open(archivePath)
	if err != nil {
		return err
	}
	defer archive.Close()
	_, err = n.VM.Output(ctx, archive, "ctr", "--namespace=k8s.io", "images", "import", "-")
	n.images[tag] = err == nil
	return err
}
