package engine

import (
	"bufio"
	"context"
	"errors"
	"net"
	"net/http"

	"github.com/moby/moby/client"
	"golang.org/x/sync/semaphore"
)

// maxLogins is how many ssh connections to one engine may be logging in at once. By default sshd begins to drop
// connections when ten are (MaxStartups), and both engines may be behind one sshd.
const maxLogins = 4

// limitLogins returns a Dialer that never has more than maxLogins connections waiting for their first answer.
func limitLogins(dial Dialer) Dialer {
	logins := semaphore.NewWeighted(maxLogins)
	return func(ctx context.Context) (net.Conn, error) {
		if err := logins.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer logins.Release(1)
		conn, err := dial(ctx)
		if err != nil {
			return nil, err
		}
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		// dial returns as soon as ssh has started. Only an answer from the engine shows that it has logged in.
		if err := pingOver(ctx, conn); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
		return conn, nil
	}
}

// pingOver sends one request, and leaves the connection ready for the next.
func pingOver(ctx context.Context, conn net.Conn) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, "http://"+client.DummyHost+"/_ping", nil)
	if err != nil {
		return err
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	answer := bufio.NewReader(conn)
	// If ssh has failed, this first read returns its message, which ReadResponse would drop.
	if _, err := answer.Peek(1); err != nil {
		return err
	}
	response, err := http.ReadResponse(answer, request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
