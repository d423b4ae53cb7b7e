package pool

import (
	"context"
	"maps"
	"slices"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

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
	return in.conn.SetLogLevel(ctx, wire.LogLevels[wanted])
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
