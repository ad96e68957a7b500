package vm

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/agent/mux"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
)

// A Conn is the harness's end of a VM's serial port.
type Conn struct {
	session *yamux.Session
}

// Connect waits until the VM behind a socket is ready.
func Connect(ctx context.Context, socket string) (Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return Conn{}, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := io.ReadFull(conn, make([]byte, 1)); err != nil {
		_ = conn.Close() // the read has failed already
		if ctx.Err() != nil {
			return Conn{}, context.Cause(ctx)
		}
		return Conn{}, errors.New("it closed its port")
	}
	session, err := yamux.Client(conn, mux.Config())
	return Conn{session}, err
}

// Disconnect leaves the VM running, and free for another connection.
func (p Conn) Disconnect() {
	if p.session != nil {
		_ = p.session.Close() // never fails
	}
}

// A stream is one multiplexed connection to the VM.
type stream struct{ *yamux.Stream }

// Close ends reading as well, as a socket's does. yamux's own ends only writing.
func (s stream) Close() error { return errors.Join(s.Stream.Close(), s.SetReadDeadline(time.Now())) }

func (p Conn) open(request agent.Frame) (stream, error) {
	s, err := p.session.OpenStream()
	if err == nil {
		_, err = s.Write(request.Append(nil))
	}
	return stream{s}, err
}

// ReverseForward forwards connections to a TCP address in the VM to connections from dial. It is the VM's only way out,
// and a VM can have only one.
func (p Conn) ReverseForward(address string, dial func() (net.Conn, error)) error {
	s, err := p.open(agent.Frame{Kind: agent.ReverseForward, Data: []byte(address)})
	if err != nil {
		return err
	}
	defer s.Close()
	go mux.Forward(p.session, dial)
	if _, err := io.ReadFull(s, make([]byte, 1)); err != nil {
		return fmt.Errorf("the VM could not listen at %s: %w", address, err)
	}
	return nil
}

// Dial connects to a socket or a TCP address in the VM.
func (p Conn) Dial(socket string) (net.Conn, error) {
	s, err := p.open(agent.Frame{Kind: agent.Dial, Data: []byte(socket)})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Exec runs a command as root in the VM, and returns its exit code. Both of
// its output streams go to out.
func (p Conn) Exec(ctx context.Context, in io.Reader, out io.Writer, args ...string) (int, error) {
	s, err := p.open(agent.Frame{Kind: agent.Exec, Data: agent.JoinArgs(args)})
	if err != nil {
		return 0, err
	}
	defer s.Close()
	defer context.AfterFunc(ctx, func() { _ = s.Close() })()
	go func() {
		_, _ = io.Copy(s, in) // the command may not want it all
		_ = s.Stream.Close()
	}()
	for frames := bufio.NewReader(s); ; {
		frame, err := agent.Receive(frames)
		switch {
		case err != nil:
			return 0, fmt.Errorf("the VM stopped answering: %w", err)
		case frame.Kind == agent.Failure:
			return 0, fmt.Errorf("in the VM: %s", frame.Data)
		case frame.Kind == agent.ExecExit:
			status, err := agent.ParseStatus(frame.Data)
			return status.ExitCode(), err
		}
		if _, err := out.Write(frame.Data); err != nil {
			return 0, err
		}
	}
}

// Run runs a command that has to succeed.
func (p Conn) Run(ctx context.Context, args ...string) error {
	_, err := p.Output(ctx, strings.NewReader(""), args...)
	return err
}

// Output is Run with an input, and returns what the command printed.
func (p Conn) Output(ctx context.Context, in io.Reader, args ...string) (string, error) {
	var out strings.Builder
	code, err := p.Exec(ctx, in, &out, args...)
	if err == nil && code != 0 {
		return "", fmt.Errorf("%s ended with code %d in the VM:\n%s", args[0], code, proc.Tail(out.String()))
	}
	return out.String(), err
}
