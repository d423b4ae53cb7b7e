package pool

import (
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
)

// supervise is the connection's owner. Each round of its loop is the life of one process:
//
//	awaitTurn -> awaitRoom -> attempt -> serve -> awaitGone
//
// Since it is the only one to start anything, two attempts never overlap, and a replacement never
// starts beside its predecessor. It ends when nothing is due, and review starts it again.
func (c *connection) supervise() {
	for c.awaitTurn() {
		if !c.awaitRoom() {
			continue
		}
		in, gone := c.attempt()
		if in != nil {
			c.serve(in)
		}
		c.awaitGone(gone)
	}
}

// awaitTurn waits until demand or the ladder calls for an attempt. It returns false if none will.
func (c *connection) awaitTurn() bool {
	for {
		c.pool.mu.Lock()
		if c.ladder.take(time.Now()) {
			c.step = c.ladder.taken
			c.want()
		}
		wanted, due := c.wanted, c.ladder.due
		if wanted && c.state == StateIdle {
			c.setState(StateStarting, c.startReason())
		}
		if !c.active() {
			c.supervised = false
			c.unsettle()
			c.pool.unlock()
			return false
		}
		c.pool.unlock()
		if wanted {
			return true
		}
		select {
		case <-c.wake:
		case <-time.After(time.Until(due)):
		}
	}
}

func (c *connection) startReason() Reason {
	if c.starts == 0 {
		return ReasonFirstStart
	}
	return ReasonRestarted
}

// awaitGone is the barrier: it waits for the end of the whole process group, however long it takes.
func (c *connection) awaitGone(gone <-chan struct{}) {
	p := c.pool
	if gone != nil {
		select {
		case <-gone:
		case <-p.stopped:
		}
	}
	p.mu.Lock()
	defer p.unlock()
	c.setHold(nil)
	c.budgeted = false
	delete(p.running, c)
	p.wakeQueue()
}

// detach takes the running instance out of service. The owner then ends its process.
func (c *connection) detach(why Reason) {
	if c.live == nil {
		return
	}
	c.stateLost = c.stateLost || c.holdsState()
	c.live.detachedFor, c.live = why, nil
	c.setHold(errBarrier)
	c.unsettle()
	c.pool.wakeQueue()
}

// stop ends the running instance on purpose.
func (c *connection) stop(why Reason) {
	c.detach(why)
	c.ladder.reset()
	c.setState(stateAfter(why), why)
}

// lose handles the end of an instance that nobody asked for.
func (c *connection) lose(in *instance, cause error) {
	c.pool.mu.Lock()
	defer c.pool.unlock()
	if c.live != in {
		return
	}
	c.detach(ReasonLost)
	if in.answered || time.Since(in.started) >= provenAfter {
		c.ladder.reset()
	}
	// A server that cannot outlive its own listing would otherwise be started by each next listing.
	if c.catalog == nil && !in.served || c.ladder.exhausted() {
		c.coolDown()
	}
	c.fail(fmt.Errorf("server %q was lost: %w", c.name, in.discreet(cause)), ReasonLost)
}

func (c *connection) coolDown() { c.coolUntil = time.Now().Add(cooldown) }

// fail records a failure, and moves along the ladder.
func (c *connection) fail(cause error, why Reason) {
	event := Event{State: StateRestarting, Reason: why}
	if c.step > 0 && c.step <= len(c.ladder.delays) {
		event.Attempt, event.Attempts = c.step, len(c.ladder.delays)
	}
	if errors.Is(cause, client.ErrNeedsLogin) {
		event.State, event.Reason = StateNeedsLogin, ReasonNeedsLogin
		c.ladder.reset()
	} else {
		c.ladder.arm(time.Now())
		if c.ladder.exhausted() {
			event.State, event.Reason = StateParked, ReasonExhausted
			c.withdrawn = !c.remote
			c.eraKnown = false // perhaps an upgrade changed it
		}
	}
	cause = c.recipe.secrets.maskError(withLoginHint(cause, c.name))
	event.Error = cause.Error()
	c.failure = &failure{event: c.stamp(event), cause: cause}
	for l := range c.links {
		l.entry.failure = c.failure
	}
	if quiet := event.State == c.state && event.State != StateRestarting; !quiet {
		c.record(event)
		c.pool.logs.add(c.name, LogLine{Connection: c.id, Principal: c.key.principal, Text: "holdfast: " + event.Error})
	}
	c.step = 0
	c.unsettle()
}
