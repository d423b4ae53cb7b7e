package pool

import (
	"context"
	"time"
)

// Catalog returns what a server offers. One that is known or cached comes at once, and starts only
// a parked server. Otherwise the server is started, and Catalog waits for it until ctx ends; if it
// comes too late, it is announced through [ViewOptions.Notify].
//
// The pointer stays the same for as long as the catalogue and the server's rules do.
func (v *View) Catalog(ctx context.Context, server string) (*Catalog, error) {
	catalog, withdrawn := v.known(server)
	if catalog != nil && !withdrawn {
		return catalog, nil
	}
	w := waiter{view: v, server: server}
	err := w.await(ctx, func(l *link) (bool, error) {
		c := l.connection
		if catalog = l.catalog; catalog != nil && c.withdrawn {
			_ = c.demand() // a cooldown is no reason to withhold what is known
		}
		if catalog == nil && c.live != nil {
			return false, c.live.listErr
		}
		return catalog != nil, nil
	})
	if err != nil {
		v.miss(server)
	}
	return catalog, err
}

// Relist brings a server's catalogue up to date: one that runs is asked for its lists again, and one
// that has failed is demanded. An idle one is left alone. It returns once that is done or has failed, or ctx ends.
func (v *View) Relist(ctx context.Context, server string) {
	var asked *instance
	earlier := -1 // how many of its listings began too early to count
	w := waiter{view: v, server: server}
	_ = w.await(ctx, func(l *link) (bool, error) {
		in := l.connection.ready()
		if earlier < 0 {
			if earlier = 0; in != nil {
				asked, earlier = in, in.listings
				signal(in.listsStale)
			}
		}
		if in == nil {
			return l.connection.state == StateIdle, nil
		}
		return in.published > earlier || in != asked && in.published > 0, nil
	})
}

// Awaited returns how long ago the server's present start was called for, or zero if it neither starts nor runs.
func (v *View) Awaited(server string) time.Duration {
	l, err := v.lockLink(server)
	defer v.pool.unlock()
	if err != nil || !l.connection.wanted && l.connection.live == nil {
		return 0
	}
	return time.Since(l.connection.wantedSince)
}

// Known returns a server's catalogue if it is known or cached, and else nil. It never starts the
// server, but from then on the view is told of changes to it.
func (v *View) Known(server string) *Catalog {
	catalog, _ := v.known(server)
	return catalog
}

func (v *View) known(server string) (catalog *Catalog, withdrawn bool) {
	for {
		l, err := v.lockLink(server)
		if err != nil {
			v.pool.unlock()
			return nil, false
		}
		c := l.connection
		catalog, withdrawn = l.catalog, c.withdrawn
		settled, k := c.catalog != nil || c.cacheRead, c.key
		v.pool.unlock()
		if settled {
			return catalog, withdrawn
		}
		c.readCache(k)
	}
}

// miss notes that the view went without a catalogue.
func (v *View) miss(server string) {
	v.pool.mu.Lock()
	defer v.pool.unlock()
	if l := v.links[server]; l != nil {
		l.missed = true
		v.announce(server, changes(nil, l.shown())) // it may have come since the view gave up
	}
}

// Withdrawn reports whether a server is left out of lists: it is a parked stdio server, or is
// disabled, untrusted or broken. The names of a parked one still route.
func (v *View) Withdrawn(server string) bool {
	l, err := v.lockLink(server)
	defer v.pool.unlock()
	return err != nil || l.withdrawn
}

// readCache gives a connection its cached catalogue, if it has none yet.
func (c *connection) readCache(k key) {
	p := c.pool
	catalog := p.cache.load(c.cacheKey(k))

	p.mu.Lock()
	defer p.unlock()
	c.cacheRead = true
	if catalog != nil && c.catalog == nil {
		c.catalog, c.eraKnown = catalog, true
		c.unsettle()
	}
}
