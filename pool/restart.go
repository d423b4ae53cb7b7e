package pool

import (
	"context"
	"errors"
	"fmt"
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
		why := c.obstacle()
		if why == ReasonUnused && c.live != nil {
			c.stop(ReasonUnused)
		}
		if why != "" || !c.active() && c.state == StateIdle {
			continue
		}
		c.detach()
		c.abortStart()
		c.ladder.reset()
		c.eraKnown = false
		c.setState(StateRestarting, ReasonRequested)
		c.want()
		restarted[c] = c.failure
	}
	switch {
	case len(entries)+len(connections) == 0:
		return nil, fmt.Errorf("%w: %q", ErrUnknownServer, server)
	case len(restarted) == 0:
		return nil, refusal
	}
	return restarted, nil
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
