package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// prepareWait is how long one slow server may keep the others from the model.
const prepareWait = 5 * time.Second

// Snapshot is what a view can offer to a model. It must not be changed.
type Snapshot struct {
	Tools     []Offer
	Prompts   []Offer
	Resources []Offer
	Templates []Offer
	// Notices has one for each server that failed. Those that are disabled have none.
	Notices []Notice

	sources []source
}

// Offer is an item, and the server that has it.
type Offer struct {
	Server string
	*Item
}

// Notice says why a server cannot be used.
type Notice struct {
	Server string
	Err    error
}

// source is what one server adds to a snapshot.
type source struct {
	server  *Server
	catalog *Catalog
	err     error
}

// Prepare is for a host to call before each model request. It recovers the servers of the view that
// have failed, starts those whose catalogue is not known, and returns what there is to offer. It runs
// no tool. A server that takes longer than five seconds gets a notice, and goes on starting.
//
// While nothing has changed it is cheap, and returns the same snapshot. Its error is that of ctx,
// or [ErrClosed].
func (v *View) Prepare(ctx context.Context) (*Snapshot, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	sources, pending, err := v.survey()
	if err != nil {
		return nil, err
	}
	if len(pending) > 0 {
		wait, cancel := context.WithTimeout(ctx, prepareWait)
		defer cancel()
		var group sync.WaitGroup
		for _, i := range pending {
			group.Go(func() { sources[i].catalog, sources[i].err = v.awaitSound(wait, sources[i].server.Name) })
		}
		if group.Wait(); ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	snapshot := v.snapshot.Load()
	if snapshot == nil || !slices.Equal(snapshot.sources, sources) {
		snapshot = newSnapshot(sources, v.options.Filter)
		v.snapshot.Store(snapshot)
	}
	return snapshot, nil
}

// survey returns a source for each server that is not disabled, and the indexes of those that are
// yet to be filled in.
func (v *View) survey() (sources []source, pending []int, err error) {
	v.pool.mu.Lock()
	servers, err := v.servers(), v.checkOpen()
	sources = make([]source, 0, len(servers))
	for _, s := range servers {
		l := v.links[s.Name]
		if l != nil && !l.withdrawn && l.sound() {
			sources = append(sources, source{server: s, catalog: l.catalog})
		} else if stateAfter(v.lookup(s.Name).obstacle()) != StateDisabled {
			sources = append(sources, source{server: s})
		}
	}
	v.pool.mu.Unlock()
	for i, s := range sources {
		if s.catalog == nil || v.options.Trust != nil && !v.options.Trust(s.server) {
			pending = append(pending, i)
		}
	}
	return sources, pending, err
}

// sound reports whether the link's catalogue can be offered as it is: its server runs and has been
// listed, or it rests and would start on use.
func (l *link) sound() bool {
	c := l.connection
	if l.catalog == nil || c.provisional {
		return false
	}
	if in := c.ready(); in != nil {
		return in.published > 0
	}
	return c.state == StateIdle || c.state == StateStarting
}

// awaitSound waits for a server to be sound. With an error it returns the catalogue that is still listed.
func (v *View) awaitSound(ctx context.Context, server string) (catalog *Catalog, err error) {
	v.known(server) // reads the cache
	w := waiter{view: v, server: server}
	err = w.await(ctx, func(l *link) (bool, error) {
		catalog = l.shown()
		if in := l.connection.live; in != nil && in.listErr != nil {
			return false, in.listErr
		}
		return l.sound(), nil
	})
	if err == nil {
		return catalog, nil
	}
	if interrupted(ctx, err) {
		err = fmt.Errorf("server %q is still starting", server)
	}
	if catalog == nil {
		v.miss(server)
	} else if v.Withdrawn(server) {
		catalog = nil
	}
	return catalog, err
}

func newSnapshot(sources []source, filter func(server, tool string) bool) *Snapshot {
	snapshot := &Snapshot{sources: sources}
	for _, s := range sources {
		if s.err != nil && !errors.Is(s.err, ErrDisabled) {
			snapshot.Notices = append(snapshot.Notices, Notice{Server: s.server.Name, Err: s.err})
		}
		if s.catalog == nil {
			continue
		}
		offer := func(to *[]Offer, items []Item) {
			for i := range items {
				*to = append(*to, Offer{Server: s.server.Name, Item: &items[i]})
			}
		}
		offer(&snapshot.Tools, s.catalog.Tools)
		offer(&snapshot.Prompts, s.catalog.Prompts)
		offer(&snapshot.Resources, s.catalog.Resources)
		offer(&snapshot.Templates, s.catalog.Templates)
	}
	if filter != nil {
		snapshot.Tools = slices.DeleteFunc(snapshot.Tools, func(tool Offer) bool { return !filter(tool.Server, tool.Name) })
	}
	return snapshot
}
