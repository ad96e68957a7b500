package kube

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/mux"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/vm"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
)

const (
	// apiInVM is the address of the API server inside a VM.
	apiInVM     = "127.0.0.1:6443"
	kubeletPort = "10250"
)

// tunnel connects each kubelet to the API server, and the API server to each kubelet. Closing the listener ends the
// second direction. The first ends with the VM's connection.
func tunnel(apiAddress, egressSocket string, ports map[string]vm.Conn) (net.Listener, error) {
	for _, port := range ports {
		err := port.ReverseForward(apiInVM, func() (net.Conn, error) { return net.Dial("tcp", apiAddress) })
		if err != nil {
			return nil, err
		}
	}
	listener, err := net.Listen("unix", egressSocket)
	go func() {
		for err == nil {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go connectKubelet(conn, ports)
		}
	}()
	return listener, err
}

// connectKubelet serves an HTTP CONNECT to a kubelet, and drops any other request.
func connectKubelet(conn net.Conn, ports map[string]vm.Conn) {
	defer conn.Close()
	request, err := http.ReadRequest(bufio.NewReader(conn))
	if err != nil {
		return
	}
	address := request.RequestURI
	if port, ok := ports[address]; ok {
		if kubelet, err := port.Dial(address); err == nil {
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
			mux.Join(conn, kubelet)
		}
	}
}

// TunnelCommand is the hidden command that calls ServeTunnel.
const TunnelCommand = "hold-cluster"

// A tunnelConfig is the input of ServeTunnel.
type tunnelConfig struct {
	API, Egress string
	Sockets     map[string]string // of the VMs, by their kubelets' addresses
}

// Detach leaves the cluster up, with its tunnels in a process of their own.
func (c *Cluster) Detach() error {
	h := tunnelConfig{
		API: c.controlPlane.address, Egress: c.controlPlane.path(egressName), Sockets: map[string]string{},
	}
	_ = c.egress.Close() // which frees its path
	for _, n := range c.nodes {
		n.VM.Disconnect()
		h.Sockets[n.kubeletAddress()] = n.VM.Socket()
	}
	argument, err := json.Marshal(h)
	self, selfErr := os.Executable()
	if err := errors.Join(err, selfErr); err != nil {
		return err
	}
	holder, err := proc.Start(exec.Command(self, TunnelCommand, string(argument)), proc.Options{
		Session: c.controlPlane.vms.Session.ID, Log: c.controlPlane.path("tunnel.log"), Keep: true,
	})
	if err != nil {
		return err
	}
	return holder.WaitReady(context.Background(), "the cluster's tunnel", time.Minute, func(context.Context) error {
		_, err := os.Stat(h.Egress)
		return err
	})
}

// ServeTunnel keeps the tunnels of a cluster that --keep has left up, until ctx ends.
func ServeTunnel(ctx context.Context, argument string) error {
	var h tunnelConfig
	if err := json.Unmarshal([]byte(argument), &h); err != nil {
		return err
	}
	ports := map[string]vm.Conn{}
	for address, socket := range h.Sockets {
		var err error
		if ports[address], err = vm.Connect(ctx, socket); err != nil {
			return err
		}
	}
	listener, err := tunnel(h.API, h.Egress, ports)
	if err != nil {
		return err
	}
	<-ctx.Done()
	return listener.Close()
}
