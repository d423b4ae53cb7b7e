package pool

import (
	"context"
	"iter"
	"log/slog"
)

// watcherBacklog is how many events wait for a slow watcher before the oldest are dropped.
const watcherBacklog = 256

type watcher struct {
	concerned func(server string, c *connection) bool // nil watches the whole pool
	events    chan Event
}

// offer never blocks. The pool's lock makes it the only sender.
func (w *watcher) offer(e Event) {
	for {
		select {
		case w.events <- e:
			return
		default:
		}
		select {
		case <-w.events:
		default:
		}
	}
}

// Watch yields the events that happen from the call on, until ctx ends or the pool has stopped.
// A watcher that falls behind loses its oldest events, and never delays supervision.
func (p *Pool) Watch(ctx context.Context) iter.Seq[Event] { return p.watch(ctx, nil) }

// Watch is [Pool.Watch] for the connections that this view uses.
func (v *View) Watch(ctx context.Context) iter.Seq[Event] { return v.pool.watch(ctx, v.concernedBy) }

func (p *Pool) watch(ctx context.Context, concerned func(string, *connection) bool) iter.Seq[Event] {
	w := &watcher{concerned: concerned, events: make(chan Event, watcherBacklog)}
	p.mu.Lock()
	p.watchers[w] = struct{}{}
	p.mu.Unlock()
	leave := func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watchers, w)
	}
	stop := context.AfterFunc(ctx, leave)
	return func(yield func(Event) bool) {
		defer leave()
		defer stop()
		for {
			select {
			case e := <-w.events:
				if !yield(e) {
					return
				}
			case <-ctx.Done():
				return
			case <-p.stopped:
				if len(w.events) == 0 {
					return
				}
			}
		}
	}
}

// publish hands an event to its watchers. c is nil for a server with no connection.
// The pool's lock is held.
func (p *Pool) publish(e Event, c *connection) {
	for w := range p.watchers {
		if w.concerned == nil || w.concerned(e.Server, c) {
			w.offer(e)
		}
	}
}

// report passes events to the logger and to Options.OnStatus, away from supervision.
func (p *Pool) report(events iter.Seq[Event]) {
	for e := range events {
		level, attrs := slog.LevelInfo, []any{"server", e.Server, "reason", e.Reason}
		if e.Attempt > 0 {
			attrs = append(attrs, "attempt", e.Attempt, "of", e.Attempts)
		}
		if e.Error != "" {
			level, attrs = slog.LevelWarn, append(attrs, "error", e.Error)
		}
		p.options.Logger.Log(context.Background(), level, "server "+string(e.State), attrs...)
		if p.options.OnStatus != nil {
			p.options.OnStatus(e)
		}
	}
}
