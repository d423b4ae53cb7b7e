package pool

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	noLevel = -1
	// settingsTimeout bounds the wait for a server to take a log level and subscriptions.
	settingsTimeout  = 5 * time.Second
	maxSubscriptions = 1000 // of one view to one server
	maxURIBytes      = 8 << 10
)

// SetLogLevel sets the least severe log message that the view receives. Each of its servers is set
// to the most verbose level that any view wants of it, now and after each restart. It starts none.
func (v *View) SetLogLevel(ctx context.Context, level string) error {
	severity := wire.Severity(level)
	if severity < 0 {
		return fmt.Errorf("%.40q is not a log level; use one of %v", level, wire.LogLevels)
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
	v.logLevel.Store(int64(severity))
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
// from stopping when idle, and is repeated to each replacement.
//
// A server's refusal is a [*client.ServerError]. If the server is down, or ctx ends before it
// has answered, the subscription stays, and takes effect once it can.
func (v *View) Subscribe(ctx context.Context, server, uri string) error {
	if err := v.remember(server, uri); err != nil {
		return err
	}
	var in *instance
	w := waiter{view: v, server: server}
	err := w.await(ctx, func(l *link) (bool, error) {
		in = l.connection.ready()
		return in != nil, nil
	})
	if err == nil {
		err = in.apply(ctx, func(ctx context.Context) error { return in.applySubscription(ctx, uri) })
		if _, refused := errors.AsType[*client.ServerError](err); refused {
			v.forget(server, uri)
			return err
		}
	}
	if err != nil {
		return ctx.Err()
	}
	return nil
}

func (v *View) remember(server, uri string) error {
	l, err := v.lockLink(server)
	defer v.pool.unlock()
	if err != nil {
		return err
	}
	if _, again := v.subscriptions[server][uri]; len(uri) > maxURIBytes || !again && len(v.subscriptions[server]) >= maxSubscriptions {
		return fmt.Errorf("a client may subscribe to %d resources of a server, with URIs of up to %d bytes", maxSubscriptions, maxURIBytes)
	}
	addMember(&v.subscriptions, server, uri)
	addMember(&l.connection.settings.subscribers, uri, v)
	return nil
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
	levels      [len(wire.LogLevels)]int // how many views want each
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
