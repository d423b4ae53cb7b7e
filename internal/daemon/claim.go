package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/api"
	"github.com/holdfast-mcp/holdfast/internal/statedir"
)

// A claim is the ownership of a state folder.
type claim struct {
	lock   io.Closer
	socket net.Listener
}

func (c *claim) release() {
	_ = c.socket.Close() // first, or it could remove the next owner's socket
	_ = c.lock.Close()
}

// claim takes the state folder. In the foreground it asks a background daemon to make way.
func (d *daemon) claim(ctx context.Context) (*claim, error) {
	acquire := func(context.Context) (io.Closer, error) { return d.Dir.Lock() } // the launcher has the turn
	if !d.background() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, launchTimeout,
			fmt.Errorf("%w %s, and does not answer", statedir.ErrLocked, d.Dir))
		defer cancel()
		turn, err := takeTurn(ctx, d.Dir)
		if err != nil {
			return nil, err
		}
		defer turn.Close()
		acquire = d.takeOver
	}

	lock, err := acquire(ctx)
	if err != nil {
		return nil, err
	}
	socket, err := d.Dir.Listen()
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &claim{lock: lock, socket: socket}, nil
}

func (d *daemon) takeOver(ctx context.Context) (io.Closer, error) {
	for owner := api.Local(d.Dir.Dial); ; {
		lock, err := d.Dir.Lock()
		if !errors.Is(err, statedir.ErrLocked) {
			return lock, err
		}
		// An owner that does not answer is on its way out.
		if status, unreachable := owner.Status(ctx); unreachable == nil {
			if status.Gateway.URL != "" {
				return nil, fmt.Errorf("%w (it is process %d, serving %s)", err, status.Gateway.PID, status.Gateway.URL)
			}
			d.Logger.Info("taking over from the background daemon", "pid", status.Gateway.PID)
			_ = owner.Stop(ctx) // the lock tells whether it worked
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
