package pool

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
)

// maxSecondTries bounds the starts that follow at once on a start that was killed from outside.
const maxSecondTries = 2

// attempt starts the server once. It returns the instance, if there is one to serve or to stop,
// and the channel that tells when whatever it started is gone.
func (c *connection) attempt() (*instance, <-chan struct{}) {
	p := c.pool
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	p.mu.Lock()
	if !c.wanted {
		p.unlock()
		return nil, nil
	}
	c.cancelStart = cancel
	in := newInstance(c)
	server, limits, eraKnown := c.server, p.limits, c.eraKnown
	p.unlock()

	gone, err := in.connect(ctx, server, limits, eraKnown)
	if err == nil {
		in.restoreSettings(ctx)
		c.checkTrust()
	}

	p.mu.Lock()
	defer p.unlock()
	c.cancelStart = nil
	c.unsettle()
	switch {
	case ctx.Err() != nil: // a guard or a restart stopped it, which is no failure of the server's
	case err != nil:
		c.failStart(err)
	default:
		c.adopt(in)
	}
	if c.live == nil {
		c.setHold(errBarrier)
	}
	if err != nil {
		return nil, gone
	}
	return in, gone
}

// connect makes the handshake.
func (in *instance) connect(ctx context.Context, s *Server, limits Limits, eraKnown bool) (gone <-chan struct{}, err error) {
	c, k, options := in.connection, in.key, in.connection.pool.options
	config := client.Config{
		Command: s.Command, Args: s.Args, Dir: s.Dir, Env: s.Env,
		URL: s.URL, Header: s.Header, Transport: s.Transport, Dial: s.Dial,
		Prefer: k.era, EraKnown: eraKnown, Capabilities: rawOrNil(k.capabilities), Roots: rawOrNil(k.roots),
		Askers: &c.askers, OnNotification: in.notified, OnLog: in.log, MaxMessageBytes: limits.MessageBytes,
	}
	if c.remote && options.Credentials != nil {
		config.Credentials = options.Credentials(k.principal, *s)
	}
	ctx, cancel := context.WithTimeout(ctx, s.startTimeout())
	defer cancel()
	if options.Connect != nil {
		in.conn, err = options.Connect(ctx, c.placement(k), config)
	} else {
		in.conn, err = client.Connect(ctx, config)
	}
	if err == nil {
		in.info, in.pid, in.done = in.conn.Server(), in.conn.PID(), in.conn.Done()
		return in.conn.Gone(), nil
	}
	if failed, ok := errors.AsType[*client.ConnectError](err); ok {
		gone = failed.Gone()
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("it was not ready within its startTimeout of %v: %w", s.startTimeout(), err)
	}
	return gone, err
}

func (c *connection) placement(k key) Placement {
	parts := []string{c.recipe.shelf.String(), k.share.String(), k.principal, k.session, k.capabilities, k.roots}
	return Placement{
		Key: digestOf(parts).String(), Server: c.name, Owner: c.owner, Share: k.share,
		Principal: k.principal, Session: k.session, Era: k.era,
		Capabilities: rawOrNil(k.capabilities), Roots: rawOrNil(k.roots),
	}
}

// checkTrust is the guard on trust: one view that still trusts the server is enough.
func (c *connection) checkTrust() {
	type question struct {
		trust  func(*Server) bool
		server *Server
	}
	var questions []question
	c.pool.mu.Lock()
	for l := range c.links {
		if l.entry.obstacle() != "" {
			continue
		}
		for v := range l.views {
			if v.options.Trust == nil {
				c.pool.mu.Unlock()
				return
			}
			questions = append(questions, question{v.options.Trust, l.entry.server})
		}
	}
	c.pool.mu.Unlock()
	if len(questions) == 0 || slices.ContainsFunc(questions, func(q question) bool { return q.trust(q.server) }) {
		return
	}
	c.pool.mu.Lock()
	defer c.pool.unlock()
	c.distrusted = true
	c.unsettle()
}

// adopt puts a new instance into service.
func (c *connection) adopt(in *instance) {
	if in.info.Era != c.key.era && !c.moveToEra(in.info.Era) {
		return
	}
	in.key = c.key
	in.started = time.Now()
	in.lastUsed, in.lastHeard = in.started, in.started
	c.budgeted = c.budgeted && (in.pid != 0 || c.server.Dial != nil) // else it runs on another replica
	c.live, c.eraKnown = in, true
	c.wanted, c.withdrawn, c.coolUntil, c.step, c.secondTries = false, false, time.Time{}, 0, 0
	c.ladder.disarm()
	for l := range c.links {
		l.entry.proven, l.entry.fallback = true, nil
	}
	if c.starts > 0 && c.state != StateStarting {
		c.restarts++
	}
	c.record(Event{State: StateReady, Reason: c.startReason()})
	c.starts++
}

func (c *connection) failStart(err error) {
	if failed, ok := errors.AsType[*client.ConnectError](err); ok && failed.Killed() && c.secondTries < maxSecondTries {
		c.secondTries++
		return
	}
	c.secondTries = 0
	if c.ladder.take(time.Now()) { // its turn came while this attempt ran
		c.step = c.ladder.taken
		c.skip(ReasonBusy)
	}
	// A remote server that restarts fails the reconnection that its going caused. That is no reason to refuse its next call.
	if c.waiters > 0 || !c.server.remote() {
		c.coolDown()
	}
	c.fail(fmt.Errorf("server %q could not start: %w", c.name, err), ReasonAttemptFailed)
	if c.state != StateNeedsLogin {
		for _, l := range slices.Collect(maps.Keys(c.links)) {
			if l.entry.fallback != nil {
				l.entry.rollBack()
			}
		}
	}
	c.wanted = false
}
