package daemon

import (
	"context"
	"iter"
	"sync"

	"github.com/holdfast-mcp/holdfast/pool"
)

// A group is the attachments that are recovered, watched and released together.
// It lasts while it has an attachment or a watcher. daemon.mu guards it.
type group struct {
	view  *pool.View // has no servers; each attachment's view is its child
	users int

	// early has gathered the events since the group began, until a watcher takes it.
	early     iter.Seq[pool.Event]
	stopEarly context.CancelFunc
}

// joinGroup must be paired with leaveGroup. d.mu is held.
func (d *daemon) joinGroup(name string) *group {
	g := d.groups[name]
	if g == nil {
		ctx, stop := context.WithCancel(context.Background())
		g = &group{view: d.newView(), stopEarly: stop}
		g.early = g.view.WatchFamily(ctx)
		d.groups[name] = g
	}
	g.users++
	return g
}

// leaveGroup undoes joinGroup. d.mu is held.
func (d *daemon) leaveGroup(name string) {
	g := d.groups[name]
	if g.users--; g.users == 0 {
		g.stopEarly()
		g.view.Close()
		delete(d.groups, name)
	}
}

// WatchGroup implements [api.Groups].
func (d *daemon) WatchGroup(ctx context.Context, name string) iter.Seq[pool.Event] {
	d.mu.Lock()
	defer d.mu.Unlock()
	g := d.joinGroup(name)
	context.AfterFunc(ctx, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.leaveGroup(name)
	})
	early := g.early
	if early == nil {
		return g.view.WatchFamily(ctx)
	}
	g.early = nil
	context.AfterFunc(ctx, g.stopEarly)
	return early
}

// PrepareGroup implements [api.Groups].
func (d *daemon) PrepareGroup(ctx context.Context, name string) error {
	var work sync.WaitGroup
	for _, view := range d.clientViews(name) {
		// A server that stays down shows in the events, and a client that has just left needs nothing.
		work.Go(func() { _, _ = view.Prepare(ctx) })
	}
	work.Wait()
	return ctx.Err()
}

// clientViews returns the views that hold a group's connections. The gateway makes them
// of each attachment's view, once it knows what the client behind the shim can do.
func (d *daemon) clientViews(name string) (views []*pool.View) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if g := d.groups[name]; g != nil {
		for _, attached := range g.view.Children() {
			views = append(views, attached.Children()...)
		}
	}
	return views
}

// ReleaseGroup implements [api.Groups]. A shim that its client keeps open
// attaches again, and starts its server only if it is used.
func (d *daemon) ReleaseGroup(_ context.Context, name string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, a := range d.attachments {
		if a.Group == name && a.view != nil {
			a.released = true
			a.hangUp()
		}
	}
	return nil
}
