package pool

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
)

// minTendInterval keeps many calls that time out in a row from costing a scan each.
const minTendInterval = 50 * time.Millisecond

// instance is one life of a server: a process, or a session with a remote one.
type instance struct {
	connection    *connection
	principal     string
	listsStale    chan struct{}
	settingsStale chan struct{}
	applied       applied

	// Set by the handshake, and fixed once the instance is in service.
	key     key
	conn    *client.Conn
	done    <-chan struct{}
	info    client.ServerInfo
	pid     int
	started time.Time

	// Guarded by Pool.mu.
	calls       []*Call // in flight; each knows its index
	served      bool    // it has been sent a call
	ranTool     bool    // one of them was to a tool
	answered    bool    // it has answered one
	lastUsed    time.Time
	lastHeard   time.Time
	listings    int   // how many have begun
	published   int   // the number of the last whose result the connection has
	listed      bool  // its first listing has ended
	listErr     error // why its tools could not be listed
	nextTend    time.Time
	leaving     bool   // it stops as soon as it is not busy
	detachedFor Reason // why it was taken out of service
	drainBy     time.Time
}

func newInstance(c *connection) *instance {
	return &instance{
		connection: c, principal: c.key.principal, key: c.key,
		listsStale: make(chan struct{}, 1), settingsStale: make(chan struct{}, 1),
		applied: newApplied(),
	}
}

// serve looks after an instance until it is out of service, and then ends it.
func (c *connection) serve(in *instance) {
	ctx, cancel := context.WithCancel(context.Background())
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer in.conn.Close()
	defer cancel()

	next, ok := c.tend(in)
	if !ok {
		return
	}
	helpers.Go(func() { in.watchLists(ctx) })
	helpers.Go(func() { in.watchSettings(ctx) })
	if !c.remote || in.info.Era == client.SessionEra {
		helpers.Go(func() { in.watchHealth(ctx) })
	}
	for ; ok; next, ok = c.tend(in) {
		select {
		case <-in.done:
			c.lose(in, in.conn.Err())
		case <-c.wake:
		case <-time.After(time.Until(next)):
		}
	}
}

// tend ends the calls that are overdue, and stops the instance if its time has come.
// It returns when to look again, or false once the instance is out of service.
func (c *connection) tend(in *instance) (next time.Time, ok bool) {
	c.pool.mu.Lock()
	defer c.pool.unlock()
	if c.live != in {
		return next, false
	}
	now := time.Now()
	next, why := c.stopTime(now)
	if !next.After(now) {
		c.stop(why)
		return next, false
	}
	for _, call := range in.calls {
		if !call.deadline.After(now) {
			call.timeOut()
		} else if call.deadline.Before(next) {
			next = call.deadline
		}
	}
	if soonest := now.Add(minTendInterval); next.Before(soonest) {
		next = soonest
	}
	in.nextTend = next
	return next, true
}

// stopTime returns when the running instance is to stop if nothing changes, and why.
func (c *connection) stopTime(now time.Time) (time.Time, Reason) {
	in, why := c.live, c.obstacle()
	draining := c.interrupts(why)
	in.leaving = draining || why == ReasonUnused && (!in.served || c.private())
	if !draining {
		in.drainBy = time.Time{}
	} else if in.drainBy.IsZero() {
		in.drainBy = now.Add(c.pool.limits.DrainTimeout)
	}
	switch {
	case why == ReasonShutdown, draining && len(in.calls) == 0, in.leaving && !c.busy():
		return now, why
	case draining:
		return in.drainBy, why
	case c.busy() || c.pinned():
		return now.Add(c.server.idleStop()), ReasonUnused
	}
	return in.lastUsed.Add(c.server.idleStop()), ReasonUnused
}

// busy reports whether the running instance has work, or callers who are about to give it some.
func (c *connection) busy() bool { return len(c.live.calls) > 0 || c.waiters > 0 || !c.live.listed }

// pinned reports whether a view would lose something if the idle server were stopped.
func (c *connection) pinned() bool { return c.holdsState() || c.settings.subscribed() }

// eased wakes those who wait for the connection to be less busy.
func (c *connection) eased() {
	if c.live == nil || len(c.live.calls) > 0 {
		return
	}
	if c.live.leaving {
		signal(c.wake)
	}
	c.pool.wakeQueue()
}

// admit counts a call as in flight.
func (in *instance) admit(call *Call, timeout time.Duration) {
	call.instance, call.index, call.timeout = in, len(in.calls), timeout
	call.deadline = time.Now().Add(timeout)
	in.calls, in.served = append(in.calls, call), true
	in.ranTool = in.ranTool || call.isToolCall()
	if call.deadline.Before(in.nextTend) {
		in.nextTend = call.deadline
		signal(in.connection.wake)
	}
}

// release is the reverse of admit, and does nothing the second time.
func (in *instance) release(call *Call, answered bool) {
	if call.index < 0 {
		return
	}
	last := len(in.calls) - 1
	in.calls[call.index], in.calls[last].index = in.calls[last], call.index
	in.calls[last], call.index = nil, -1
	in.calls = in.calls[:last]
	in.lastUsed = time.Now()
	if answered {
		in.answered, in.lastHeard = true, in.lastUsed
	}
	in.connection.eased()
}

// discreet keeps the stderr of a server that principals share out of the cause of its loss.
// It may be about anyone's call, so it is for the logs only.
func (in *instance) discreet(cause error) error {
	if exit, ok := errors.AsType[*client.ExitError](cause); ok && in.key.share == ShareAll {
		return &client.ExitError{Status: exit.Status}
	}
	return cause
}
