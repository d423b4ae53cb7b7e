package pool

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	noLevel = -1
	// settingsTimeout bounds the wait for a server to take a log level and subscriptions.
	settingsTimeout  = 5 * time.Second
	maxSubscriptions = 1000 // of one view to one server
	maxURIBytes      = 8 << 10
)

// levels are in the order of wire.Severity.
var levels = [...]string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// SetLogLevel sets the least severe log message that the view receives. Each of its servers is set
// to the most verbose level that any view wants of it, now and after each restart. It starts none.
func (v *View) SetLogLevel(ctx context.Context, level string) error {
	severity := wire.Severity(level)
	if severity < 0 {
		return fmt.Errorf("%.40q is not a log level; use one of %v", level, levels)
	}
	var running []*instance
	v.pool.mu.Lock()
	for _, s := range v.servers() {
		_, _ = v.link(s.Name) // so that the level is in place before the view's first call
	}
	for _, l := range v.links {
		l.connection.settings.countLevel(int(v.logLevel.Load()), -1)
		l.connection.settings.countLevel(severity, +1)
		if in := l.connection.ready(); in != nil {
			running = append(running, in)
		}
	}
	v.logLevel.Store(int32(severity))
	v.pool.unlock()

	var group sync.WaitGroup
	for _, in := range running {
		// The view's own filter holds even if a server refuses.
		group.Go(func() { _ = in.apply(ctx, in.applyLevel) })
	}
	group.Wait()
	return ctx.Err()
}

// Subscribe has updates of a resource sent to [ViewOptions.Notify]. It starts the server, keeps it
// from stopping when idle, and is repeated to each replacement. A server's refusal is a
// [client.ServerError].
func (v *View) Subscribe(ctx context.Context, server, uri string) error {
	var in *instance
	w := waiter{view: v, server: server}
	err := w.await(ctx, func(l *link) (bool, error) {
		if _, again := v.subscriptions[server][uri]; len(uri) > maxURIBytes || !again && len(v.subscriptions[server]) >= maxSubscriptions {
			return false, fmt.Errorf("a client may subscribe to %d resources of a server, with URIs of up to %d bytes", maxSubscriptions, maxURIBytes)
		}
		if in = l.connection.ready(); in != nil {
			addMember(&v.subscriptions, server, uri)
			addMember(&l.connection.settings.subscribers, uri, v)
		}
		return in != nil, nil
	})
	if err != nil {
		return err
	}
	err = in.apply(ctx, func(ctx context.Context) error { return in.applySubscription(ctx, uri) })
	if err == nil || isClosed(in.done) { // then it goes to the replacement
		return nil
	}
	v.forget(server, uri)
	return err
}

// Unsubscribe undoes [View.Subscribe]. The server is told once no view is subscribed.
func (v *View) Unsubscribe(ctx context.Context, server, uri string) error {
	in := v.forget(server, uri)
	if in == nil {
		return nil
	}
	return in.apply(ctx, func(ctx context.Context) error { return in.applySubscription(ctx, uri) })
}

// forget drops a subscription, and returns the instance that may still have it.
func (v *View) forget(server, uri string) *instance {
	v.pool.mu.Lock()
	defer v.pool.unlock()
	removeMember(v.subscriptions, server, uri)
	l := v.links[server]
	if l == nil {
		return nil
	}
	removeMember(l.connection.settings.subscribers, uri, v)
	l.connection.eased()
	return l.connection.ready()
}

func addMember[M comparable](sets *map[string]map[M]struct{}, name string, member M) {
	if *sets == nil {
		*sets = map[string]map[M]struct{}{}
	}
	if (*sets)[name] == nil {
		(*sets)[name] = map[M]struct{}{}
	}
	(*sets)[name][member] = struct{}{}
}

func removeMember[M comparable](sets map[string]map[M]struct{}, name string, member M) {
	if delete(sets[name], member); len(sets[name]) == 0 {
		delete(sets, name)
	}
}

// settings are what a connection's views want of whichever instance runs. Pool.mu guards them.
type settings struct {
	connection  *connection
	levels      [len(levels)]int // how many views want each
	subscribers map[string]map[*View]struct{}
}

func (s *settings) join(v *View, server string) {
	s.countLevel(int(v.logLevel.Load()), +1)
	for uri := range v.subscriptions[server] {
		addMember(&s.subscribers, uri, v)
	}
	s.changedBy(v, server)
}

func (s *settings) leave(v *View, server string) {
	s.countLevel(int(v.logLevel.Load()), -1)
	for uri := range v.subscriptions[server] {
		removeMember(s.subscribers, uri, v)
	}
	s.changedBy(v, server)
}

func (s *settings) changedBy(v *View, server string) {
	if in := s.connection.live; in != nil && (v.logLevel.Load() != noLevel || len(v.subscriptions[server]) > 0) {
		signal(in.settingsStale)
	}
}

func (s *settings) countLevel(severity, by int) {
	if severity != noLevel {
		s.levels[severity] += by
	}
}

func (s *settings) subscribed() bool { return len(s.subscribers) > 0 }

// applied are the settings that an instance has been given.
type applied struct {
	turn       chan struct{} // a lock that a context can interrupt; guards the rest
	level      int
	subscribed map[string]struct{}
}

func newApplied() applied {
	return applied{turn: make(chan struct{}, 1), level: noLevel, subscribed: map[string]struct{}{}}
}

// apply runs one change of settings at a time, so that they reach the server in order.
func (in *instance) apply(ctx context.Context, change func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, settingsTimeout)
	defer cancel()
	select {
	case in.applied.turn <- struct{}{}:
		defer func() { <-in.applied.turn }()
		return change(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (in *instance) applyLevel(ctx context.Context) error {
	c := in.connection
	c.pool.mu.Lock()
	wanted := slices.IndexFunc(c.settings.levels[:], func(views int) bool { return views > 0 })
	c.pool.mu.Unlock()
	if wanted == noLevel || wanted == in.applied.level {
		return nil
	}
	in.applied.level = wanted
	return in.conn.SetLogLevel(ctx, levels[wanted])
}

func (in *instance) applySubscription(ctx context.Context, uri string) error {
	c := in.connection
	c.pool.mu.Lock()
	_, wanted := c.settings.subscribers[uri]
	c.pool.mu.Unlock()
	switch _, has := in.applied.subscribed[uri]; {
	case wanted == has:
		return nil
	case has:
		delete(in.applied.subscribed, uri)
		return in.conn.Unsubscribe(ctx, uri)
	}
	err := in.conn.Subscribe(ctx, uri)
	if err == nil {
		in.applied.subscribed[uri] = struct{}{}
	}
	return err
}

// restoreSettings gives the instance all that its views want. A failure is logged, and stops nothing.
func (in *instance) restoreSettings(ctx context.Context) {
	c := in.connection
	err := in.apply(ctx, func(ctx context.Context) error {
		c.pool.mu.Lock()
		uris := slices.Collect(maps.Keys(c.settings.subscribers))
		c.pool.mu.Unlock()
		failed := in.applyLevel(ctx)
		for _, uri := range slices.AppendSeq(uris, maps.Keys(in.applied.subscribed)) {
			if err := in.applySubscription(ctx, uri); err != nil {
				failed = err
			}
		}
		return failed
	})
	if err != nil && ctx.Err() == nil {
		in.log("holdfast: the server did not take its log level and subscriptions: " + err.Error())
	}
}

// watchSettings follows the views that come and go, starting with those that came during the start.
func (in *instance) watchSettings(ctx context.Context) {
	for {
		in.restoreSettings(ctx)
		select {
		case <-in.settingsStale:
		case <-ctx.Done():
			return
		}
	}
}
