package pool

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wait"
)

const (
	// holdPatience is how long a caller waits at the barrier, or for a place in the budget.
	holdPatience = 5 * time.Second
	// maxStrikes is how many replacements may fail one caller before it gives up.
	maxStrikes = 5
)

var errAborted = errors.New("the wait was given up")

// demand asks for the server to run now, unless its last start has only just failed.
// The caller has made sure that its view may use the server.
func (c *connection) demand() error {
	if c.distrusted {
		c.distrusted = false
		c.unsettle()
	}
	switch {
	case c.wanted:
	case c.live != nil: // if it has died, its owner is about to notice, and wakes the callers
	case time.Now().Before(c.coolUntil):
		return c.failure.cause
	default:
		c.want()
	}
	return nil
}

// ready returns the instance that takes calls, or nil.
func (c *connection) ready() *instance {
	if c.live == nil || wait.IsClosed(c.live.done) {
		return nil
	}
	return c.live
}

// waiter is one caller's wait for a server. It keeps its patience from one await to the next.
// Giving up leaves the attempt that it caused to run, for the sake of the others.
type waiter struct {
	view   *View
	server string
	abort  <-chan struct{} // may be nil

	at        *connection // the one that it last waited for
	seen      *failure    // the last failure of that one
	strikes   int
	heldSince time.Time
}

// await demands the server until satisfied, which runs under the pool's lock, returns true or an
// error. The view's link is looked up afresh each time, since it may move to another connection.
func (w *waiter) await(ctx context.Context, satisfied func(*link) (bool, error)) error {
	p := w.view.pool
	var counted *connection
	for {
		l, err := w.view.lockLink(w.server)
		done := false
		if err == nil {
			done, err = satisfied(l)
		}
		if err == nil && !done {
			err = w.press(ctx, l.connection)
		}
		if counted != nil {
			counted.waiters--
			counted.eased()
		}
		if done {
			w.heldSince = time.Time{}
		}
		if err != nil || done {
			p.unlock()
			return err
		}
		counted = l.connection
		counted.waiters++
		changed := counted.changes()
		p.unlock()

		var patience <-chan time.Time
		if !w.heldSince.IsZero() {
			patience = time.After(time.Until(w.heldSince.Add(holdPatience)))
		}
		select {
		case <-changed:
		case <-patience:
		case <-w.abort:
		case <-ctx.Done():
		}
	}
}

// press demands a connection, and returns the reason to stop waiting for it, if there is one.
func (w *waiter) press(ctx context.Context, c *connection) error {
	now := time.Now()
	if wait.IsClosed(w.abort) {
		return errAborted
	}
	if c == w.at && c.failure != w.seen {
		if w.strikes++; w.strikes >= maxStrikes || now.Before(c.coolUntil) {
			return c.failure.cause
		}
	}
	w.at, w.seen = c, c.failure
	if err := c.demand(); err != nil {
		return err
	}
	switch {
	case c.hold == nil:
		w.heldSince = time.Time{}
	case w.heldSince.IsZero():
		w.heldSince = now
	case now.Sub(w.heldSince) >= holdPatience:
		return fmt.Errorf("server %q cannot start: %w", c.name, c.hold)
	}
	return ctx.Err()
}
