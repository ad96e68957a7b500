package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/moby/moby/client"
)

// transferFactor multiplies Timeout for a call that transfers an image.
const transferFactor = 10

// withCallTimeout returns the context for one ordinary call.
func (e *Engine) withCallTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return e.withTimeout(ctx, e.Timeout)
}

// withTimeout returns a context that ends after a time, or when the engine is marked as failed.
func (e *Engine) withTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the engine gave no answer in %v", limit))
	if e.ctx.Err() != nil {
		cancel() // or a request might leave first, and be carried out much later
	}
	stop := context.AfterFunc(e.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}

// Context is cancelled, with the reason, when the engine is marked as failed. Every call then fails at once.
func (e *Engine) Context() context.Context { return e.ctx }

// CheckHealth marks the engine as failed unless it answers a ping. It returns why the engine failed, or nil.
func (e *Engine) CheckHealth(ctx context.Context) error {
	switch err := e.ping(ctx); {
	case err == nil || ctx.Err() != nil || e.ctx.Err() != nil:
	case e.Failure != nil:
		e.fail(e.Failure(e.Name() + " no longer answers"))
	default:
		e.fail(fmt.Errorf("%s no longer answers: %w", e.Name(), err))
	}
	return context.Cause(e.ctx)
}

// Reset returns the same connection without the failure mark, for a last attempt to clean up.
func (e *Engine) Reset() *Engine {
	fresh := &Engine{
		Info:    e.Info,
		Address: e.Address,
		Timeout: e.Timeout,
		Log:     e.Log,
		Failure: e.Failure,
		api:     e.api,
		driver:  e.driver,
		stop:    e.stop,
	}
	fresh.ctx, fresh.fail = context.WithCancelCause(context.Background())
	return fresh
}

// Diagnose returns a clearer error if the cause of err is that the engine is gone.
func (e *Engine) Diagnose(ctx context.Context, err error) error {
	return cmp.Or(e.CheckHealth(ctx), err)
}

// Heartbeat marks the engine as failed if it misses two pings in a row before ctx ends. That ends the running cases,
// and later cases fail without waiting.
func (e *Engine) Heartbeat(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(3 * time.Second):
		}
		if e.ping(ctx) != nil && e.CheckHealth(ctx) != nil {
			return
		}
	}
}

func (e *Engine) ping(ctx context.Context) error {
	ctx, cancel := e.withTimeout(ctx, e.Timeout/6)
	defer cancel()
	_, err := e.api.Ping(ctx, client.PingOptions{})
	return err
}
