package pool

import (
	"errors"
	"fmt"
)

var errBarrier = errors.New("its last process has not ended yet; run `holdfast doctor`")

// awaitRoom waits until the connection may have a process: the server that it replaces is gone,
// and the budget has a place. It returns false if the attempt is no longer wanted.
func (c *connection) awaitRoom() bool {
	p := c.pool
	var victim *connection
	for {
		c.checkTrust()
		p.mu.Lock()
		if wanted := c.wanted; !wanted || c.hasRoom(&victim) {
			delete(p.queued, c)
			c.setHold(nil)
			if wanted {
				p.running[c] = struct{}{}
				c.budgeted = !c.remote
			}
			p.unlock()
			return wanted
		}
		p.queued[c] = struct{}{}
		p.unlock()
		<-c.wake
	}
}

// hasRoom reports whether the connection may start now. If the budget is in the way, it stops an
// idle server, unless the victim of an earlier look is still on its way out.
func (c *connection) hasRoom(victim **connection) bool {
	p := c.pool
	processes, behind := 0, false
	for other := range p.running {
		if c.replaces(other) {
			if other.live != nil {
				c.setHold(nil) // callers wait through a drain
				return false
			}
			behind = true
		}
		if other.budgeted {
			processes++
		}
	}
	if behind {
		c.setHold(errBarrier)
		return false
	}
	if c.remote || processes < p.limits.Processes {
		return true
	}
	if last := *victim; last == nil || !last.budgeted || last.live != nil {
		if *victim = p.longestIdle(); *victim != nil {
			(*victim).stop(ReasonEvicted)
		}
	}
	c.setHold(fmt.Errorf("all %d server processes are in use; raise limits.processes", p.limits.Processes))
	return false
}

// replaces reports whether c takes the place of a connection that was removed or changed.
func (c *connection) replaces(old *connection) bool {
	if old.retiredBy == nil || old.name != c.name {
		return false
	}
	if old.key.principal != c.key.principal && old.key.share != ShareAll && c.key.share != ShareAll ||
		old.private() && c.private() && old.key.session != c.key.session {
		return false
	}
	for l := range c.links {
		if l.entry.owner == old.retiredBy {
			return true
		}
	}
	return false
}

func (p *Pool) longestIdle() (found *connection) {
	for c := range p.running {
		if c.budgeted && c.live != nil && !c.busy() && !c.pinned() &&
			(found == nil || c.live.lastUsed.Before(found.live.lastUsed)) {
			found = c
		}
	}
	return found
}

// wakeQueue has the connections that wait for room look again.
func (p *Pool) wakeQueue() {
	if len(p.queued) == 0 {
		return
	}
	for c := range p.queued {
		signal(c.wake)
	}
}

func (c *connection) setHold(hold error) {
	if (hold == nil) != (c.hold == nil) {
		c.wakeCallers()
	}
	c.hold = hold
}
