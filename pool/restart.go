package pool

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Restart replaces each connection of that name that is not idle, at once and whatever its ladder
// or cooldown says, and waits until each is ready or has failed. Calls in flight are cut short.
// A recipe that was rolled back is tried again.
func (p *Pool) Restart(ctx context.Context, server string) error {
	p.mu.Lock()
	failures, err := p.restart(server)
	p.unlock()
	if err != nil {
		return err
	}
	var errs []error
	for c, before := range failures {
		errs = append(errs, c.awaitRestart(ctx, before))
	}
	return errors.Join(errs...)
}

// restart returns the connections that it restarted, each with its last failure until now.
func (p *Pool) restart(server string) (map[*connection]*failure, error) {
	entries := p.entriesNamed(server)
	var refusal error
	for _, e := range entries {
		if e.rejected != nil {
			e.owner.define(e.rejected.server, e.rejected.recipe)
		}
		p.noteEra(e.recipe, 0)
		refusal = e.refusal()
	}
	restarted := map[*connection]*failure{}
	connections := p.named(server)
	for _, c := range connections {
		if c.restart() {
			restarted[c] = c.failure
		}
	}
	switch {
	case len(entries)+len(connections) == 0:
		return nil, fmt.Errorf("%w: %q", ErrUnknownServer, server)
	case len(restarted) == 0:
		return nil, refusal
	}
	return restarted, nil
}

// LoggedIn starts a principal's connections to a server again, if they were waiting for a login.
// The principal is empty for a [ShareAll] server.
func (p *Pool) LoggedIn(principal, server string) {
	p.restartEach(server, func(c *connection) bool { return c.key.principal == principal && c.state == StateNeedsLogin })
}

// LoggedOut replaces a principal's connections to a server, so that no session or stream outlives
// the login that opened it. Other principals' are left alone.
func (p *Pool) LoggedOut(principal, server string) {
	p.restartEach(server, func(c *connection) bool { return c.key.principal == principal })
}

func (p *Pool) restartEach(server string, chosen func(*connection) bool) {
	p.mu.Lock()
	defer p.unlock()
	for _, c := range p.named(server) {
		if chosen(c) {
			c.coolUntil = time.Time{}
			c.restart()
		}
	}
}

// restart replaces the connection and reports true, unless it is idle or may not run.
func (c *connection) restart() bool {
	why := c.obstacle()
	if why == ReasonUnused && c.live != nil {
		c.stop(ReasonUnused)
	}
	if why != "" || !c.active() && c.state == StateIdle {
		return false
	}
	c.detach(ReasonRequested)
	c.abortStart()
	c.ladder.reset()
	c.eraKnown = false
	c.setState(StateRestarting, ReasonRequested)
	c.want()
	return true
}

func (c *connection) awaitRestart(ctx context.Context, before *failure) error {
	for {
		c.pool.mu.Lock()
		wanted, after, changed := c.wanted, c.failure, c.changes()
		ready := c.live != nil
		c.pool.mu.Unlock()
		switch {
		case !ready && after != before:
			return after.cause
		case !wanted:
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
