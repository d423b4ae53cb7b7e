package pool

import (
	"context"
	"slices"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
)

const historyLength = 20

// connection is one supervised place for a server to run in. Instances come and go in it.
//
// While anything runs or is due, one goroutine owns it: see supervise. Others only change what is
// wanted of it, and wake that goroutine.
type connection struct {
	pool   *Pool
	id     uint64
	name   string
	recipe recipe
	remote bool
	askers client.Askers
	wake   chan struct{} // tells the owner to look again

	// The rest is guarded by Pool.mu.
	key      key
	server   *Server // that of the newest link, for its timeouts
	owner    string  // the name of the view that first defined it
	links    map[*link]struct{}
	settings settings

	// What is wanted of it.
	wanted      bool // an attempt is owed now, or is under way
	wantedSince time.Time
	distrusted  bool  // none of its views trusted it when they were last asked
	retiredBy   *View // the view that removed or changed it, once it has no link
	unsettled   bool  // it is on Pool.unsettled
	waiters     int   // callers that wait for it

	// Where supervision stands.
	supervised  bool // it has its owner
	state       State
	since       time.Time
	live        *instance          // nil unless it takes calls
	cancelStart context.CancelFunc // nil unless a handshake is under way
	hold        error              // why it cannot start yet, if callers are not to wait for long
	budgeted    bool               // it counts against Limits.Processes
	ladder      ladder
	step        int // the step of the ladder that the present attempt is, or zero
	secondTries int
	coolUntil   time.Time
	eraKnown    bool // the server has spoken the key's era
	stateLost   bool // its session is yet to be told that its server was replaced

	// What it offers.
	catalog     *Catalog // the server's own, before any entry's rules
	cacheRead   bool
	provisional bool // catalog is that of the connection that this one replaces
	withdrawn   bool

	// Its record.
	starts   int
	restarts int // the starts that did not follow a rest
	failure  *failure
	history  []Event
	skips    map[Reason]int
	changed  chan struct{} // closed to wake its waiters; nil while there are none
}

// failure is a start that failed, or a connection that was lost. It never changes.
type failure struct {
	event Event
	cause error
}

func (p *Pool) newConnection(k key, e *entry) *connection {
	p.lastID++
	c := &connection{
		pool: p, id: p.lastID, name: e.server.Name, recipe: e.recipe, remote: e.server.remote(),
		wake: make(chan struct{}, 1),
		key:  k, server: e.server, owner: e.owner.options.Name, links: map[*link]struct{}{},
		state: StateIdle, since: time.Now(), ladder: ladder{delays: stdioDelays},
	}
	if c.remote {
		c.ladder.delays = httpDelays
	}
	if why := e.obstacle(); why != "" {
		c.state = stateAfter(why)
	}
	c.settings.connection = c
	_, c.eraKnown = p.cache.onlyEra(e.recipe.shelf)
	p.connections[k] = c
	return c
}

func (c *connection) addLink(l *link) {
	c.links[l] = struct{}{}
	c.server, c.retiredBy = l.entry.server, nil
	if c.live != nil {
		l.entry.proven, l.entry.fallback = true, nil
	}
	c.unsettle()
}

// active reports whether the server runs, or is to run again by itself.
func (c *connection) active() bool { return c.live != nil || c.wanted || c.ladder.armed() }

// private reports whether the connection belongs to one session.
func (c *connection) private() bool { return c.key.session != "" }

// holdsState reports whether stopping the server would take something from its session.
func (c *connection) holdsState() bool { return c.private() && c.live != nil && c.live.ranTool }

// obstacle returns why the server must not start, or "". It is the guards, less trust.
func (c *connection) obstacle() Reason {
	switch {
	case c.pool.closing:
		return ReasonShutdown
	case c.pool.disabled[c.name]:
		return ReasonDisabled
	case c.retiredBy != nil:
		return ReasonRemoved
	}
	why := ReasonUnused
	for l := range c.links {
		if why = l.entry.obstacle(); why == "" {
			break
		}
	}
	if why == "" && c.distrusted {
		return ReasonUntrusted
	}
	return why
}

// interrupts reports whether an obstacle also ends what is under way. A lingering server finishes
// its start, so that a client that could not wait for it finds the catalogue next time.
func (c *connection) interrupts(why Reason) bool {
	return why != "" && (why != ReasonUnused || !c.pool.options.Linger)
}

// unsettle has the connection reviewed when the lock is released.
func (c *connection) unsettle() {
	if !c.unsettled {
		c.unsettled = true
		c.pool.unsettled = append(c.pool.unsettled, c)
	}
}

// review brings the connection in line with what is wanted of it.
func (c *connection) review() {
	why := c.obstacle()
	switch {
	case c.cancelStart != nil:
		if c.interrupts(why) {
			c.abortStart()
		}
	case c.live != nil: // its owner drains it
	case why != "":
		c.rest(why)
	case c.state == StateDisabled || c.state == StateUntrusted || c.state == StateParked && !c.active():
		c.setState(StateIdle, ReasonEnabled)
		if c.settings.subscribed() {
			c.want()
		}
	}
	for l := range c.links {
		l.update()
	}
	c.wakeCallers()
	switch {
	case c.supervised:
		signal(c.wake)
	case c.wanted:
		c.supervised = true
		c.pool.supervisors.Go(c.supervise)
	case len(c.links) == 0 && c.pool.connections[c.key] == c:
		delete(c.pool.connections, c.key)
	}
	c.unsettled = false
}

// rest gives up whatever was due, because of an obstacle.
func (c *connection) rest(why Reason) {
	if c.wanted || c.ladder.armed() {
		c.skip(why)
	}
	c.wanted, c.withdrawn, c.coolUntil, c.step = false, false, time.Time{}, 0
	c.ladder.reset()
	c.setState(stateAfter(why), why)
}

// stateAfter returns the state of a connection that was stopped on purpose.
func stateAfter(why Reason) State {
	switch why {
	case ReasonDisabled, ReasonDisconnected:
		return StateDisabled
	case ReasonUntrusted:
		return StateUntrusted
	case ReasonBroken:
		return StateParked
	default:
		return StateIdle
	}
}

// want asks for an attempt now.
func (c *connection) want() {
	if !c.wanted {
		c.wanted, c.wantedSince = true, time.Now()
	}
	c.unsettle()
}

func (c *connection) abortStart() {
	if c.cancelStart != nil {
		c.cancelStart()
	}
}

func (c *connection) skip(why Reason) {
	if c.skips == nil {
		c.skips = map[Reason]int{}
	}
	c.skips[why]++
	if onSkip := c.pool.options.OnSkip; onSkip != nil {
		event := c.stamp(Event{State: c.state, Reason: why})
		c.pool.later(func() { onSkip(event) })
	}
}

func (c *connection) setState(state State, why Reason) {
	if state != c.state {
		c.record(Event{State: state, Reason: why})
	}
}

// record enters the event's state, and publishes the event.
func (c *connection) record(e Event) {
	e = c.stamp(e)
	if e.State != c.state {
		c.state, c.since = e.State, e.Time
	}
	if len(c.history) == historyLength {
		c.history = slices.Delete(c.history, 0, 1)
	}
	c.history = append(c.history, e)
	c.pool.publish(e, c)
}

func (c *connection) stamp(e Event) Event {
	e.Time, e.Server, e.Connection, e.Principal = time.Now(), c.name, c.id, c.key.principal
	e.Transport = c.server.transport()
	return e
}

// changes returns a channel that is closed when a waiter should look again.
func (c *connection) changes() <-chan struct{} {
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	return c.changed
}

func (c *connection) wakeCallers() {
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}
