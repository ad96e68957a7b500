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

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/census"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
	"github.com/cgrouplab/cgrouplab/harness/internal/vm"
)

// nodePatience is how long a node may take to answer.
const nodePatience = 90 * time.Second

// A node is a guest with a kubelet.
type node struct {
	name  string
	ip    net.IP
	guest *vm.Guest
	// images holds the tags of those that it has been given.
	images map[string]bool

	mu        sync.Mutex
	questions *json.Encoder
	answers   *json.Decoder
	hangUp    func()
}

func (n *node) kubeletAddress() string { return net.JoinHostPort(n.ip.String(), kubeletPort) }

// startKubelet gives the node its identity and configuration, and starts it.
func (n *node) startKubelet(ctx context.Context, p *plane) error {
	id, err := issue(p.authority, "system:node:"+n.name, "system:nodes", n.ip)
	if err != nil {
		return err
	}
	kubeconfig, err := p.config(id, apiInGuest, "")
	config, configErr := p.design.kubeletConfig()
	flags := append(p.design.flags(lab.Kubelet), "--hostname-override="+n.name, "--node-ip="+n.ip.String())

	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	for name, data := range map[string][]byte{
		"ca.pem": p.authority.certPEM, "node.pem": id.bothPEM, "kubeconfig": kubeconfig, "kubelet.json": config, "flags": []byte("FLAGS=" + strings.Join(flags, " ")),
	} {
		headerErr := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(data))})
		_, writeErr := archive.Write(data)
		err = errors.Join(err, headerErr, writeErr)
	}
	if err := errors.Join(err, configErr, archive.Close()); err != nil {
		return err
	}
	_, err = n.guest.Output(ctx, &files, "sh", "-ec", `tar -xmC /etc/kubernetes; ip address add "$0" dev lo; systemctl start kubelet`, n.ip.String())
	return err
}

// kubeletFailure returns an error with the end of the kubelet's log, if it has
// ended or if it is late.
func (n *node) kubeletFailure(ctx context.Context, late bool) error {
	script := `systemctl --quiet is-active kubelet || tail -n 8 /var/log/kubelet.log`
	if late {
		script = `tail -n 20 /var/log/kubelet.log`
	}
	log, err := n.guest.Output(ctx, strings.NewReader(""), "sh", "-c", script)
	if err != nil || log == "" {
		return nil // a guest that has died is noticed elsewhere
	}
	return fmt.Errorf("the kubelet of %s is not at work; its log ends:\n%s", n.name, proc.Tail(log))
}

// checkConfig refuses a key that the kubelet has passed over, as it only warns.
func (n *node) checkConfig(ctx context.Context) error {
	line, _ := n.guest.Output(ctx, strings.NewReader(""), "sh", "-c", `grep -m 1 -o 'strict decoding error: .*' /var/log/kubelet.log`)
	if line != "" {
		return fmt.Errorf("the kubelet does not know a key under cluster.kubelet; correct it: %s", strings.TrimSpace(line))
	}
	return nil
}

// talk starts a program in the guest, and returns its input and its output.
func (n *node) talk(ctx context.Context, args ...string) (io.Writer, io.Reader, func()) {
	ctx, cancel := context.WithCancel(ctx)
	inR, inW := io.Pipe()
	outR, outW := io.Pipe()
	go func() {
		code, err := n.guest.Exec(ctx, inR, outW, args...)
		err = errors.Join(fmt.Errorf("%s has ended on %s, with code %d", args[0], n.name, code), err)
		inR.CloseWithError(err)
		outW.CloseWithError(err)
	}()
	return inW, outR, func() { _, _ = inW.Close(), outR.Close(); cancel() }
}

// ask takes one look at the node, and has take see the answers in their order.
func (n *node) ask(files []string, take func(census.Answer)) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.questions == nil {
		in, out, hangUp := n.talk(context.Background(), "/cgrouplab/node")
		n.questions, n.answers, n.hangUp = json.NewEncoder(in), json.NewDecoder(out), hangUp
	}
	defer time.AfterFunc(nodePatience, n.hangUp).Stop()
	var answer census.Answer
	err := n.questions.Encode(census.Question{Files: files})
	if err == nil {
		err = n.answers.Decode(&answer)
	}
	if err != nil {
		return n.guest.Failure("no longer answers as " + n.name)
	}
	take(answer)
	return nil
}

// load gives the node an image, unless it has it.
func (n *node) load(ctx context.Context, img nodeImage) error {
	if n.images[img.tag] {
		return nil
	}
	archive, err := os.Open(img.archive)
	if err != nil {
		return err
	}
	defer archive.Close()
	_, err = n.guest.Output(ctx, archive, "ctr", "--namespace=k8s.io", "images", "import", "-")
	n.images[img.tag] = err == nil
	return err
}
