//go:build linux

// Guestagent runs inside a VM and serves its serial ports. It connects the harness to the engines' sockets, and runs
// commands for it.
package main

import (
	"bufio"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/agent/mux"
)

func main() {
	go listen(mux.SetupPort)
	listen(mux.RunPort)
}

// listen serves one harness after another on a port.
func listen(name string) {
	for ; ; time.Sleep(100 * time.Millisecond) {
		port, err := os.OpenFile("/dev/virtio-ports/"+name, os.O_RDWR, 0)
		if err != nil {
			log.Print(err)
			continue
		}
		// A read fails while nobody is connected, but a write waits. So this
		// greeting both finds the harness and tells it that the VM is ready.
		if _, err := port.WriteString("\n"); err == nil {
			serve(port)
		}
		_ = port.Close() // the session has usually closed it
	}
}

func serve(port *os.File) {
	session, err := yamux.Server(port, mux.Config())
	for err == nil {
		var stream net.Conn
		if stream, err = session.Accept(); err == nil {
			go answer(session, stream)
		}
	}
}

func answer(session *yamux.Session, stream net.Conn) {
	defer stream.Close()
	in := bufio.NewReader(stream)
	request, err := agent.Receive(in)
	switch {
	case err != nil:
	case request.Kind == agent.Dial:
		err = relay(string(request.Data), in, stream)
	case request.Kind == agent.ReverseForward:
		err = offer(session, string(request.Data), stream)
	case request.Kind == agent.Exec:
		err = execute(request.Args(), in, stream)
	}
	if err != nil {
		log.Print(err)
	}
}

func relay(socket string, in io.Reader, out io.Writer) error {
	network := "tcp"
	if strings.HasPrefix(socket, "/") {
		network = "unix"
	}
	conn, err := net.Dial(network, socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	// However either side ends, the other sees the stream end and can tell why.
	go func() {
		_, _ = io.Copy(conn, in)
		if half, ok := conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	_, _ = io.Copy(out, conn)
	return nil
}

// offer forwards connections to an address to the harness, for as long as the harness is connected.
func offer(session *yamux.Session, address string, ready io.Writer) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	go func() {
		<-session.CloseChan()
		_ = listener.Close() // which ends the forwarding
	}()
	go mux.Forward(listener, session.Open)
	_, err = ready.Write([]byte("\n"))
	return err
}

// printer sends what a command prints as frames.
type printer struct{ out io.Writer }

func (p printer) Write(data []byte) (int, error) {
	_, err := p.out.Write(agent.Frame{Kind: agent.ExecOutput, Data: data}.Append(nil))
	return len(data), err
}

func execute(args []string, in io.Reader, out io.Writer) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = printer{out}, printer{out}, time.Second
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	last := agent.Frame{Kind: agent.ExecExit}
	if err != nil {
		last = agent.Frame{Kind: agent.Failure, Data: []byte(err.Error())}
	} else {
		go func() {
			_, _ = io.Copy(stdin, in) // the command may not want it all
			_ = stdin.Close()
		}()
		_ = cmd.Wait() // its status is the answer
		status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
		last.Data = agent.Status(status).Data()
	}
	_, err = out.Write(last.Append(nil))
	return err
}
