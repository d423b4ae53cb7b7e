package pool

// link joins an entry to a connection, for the views that reach the one through the other.
// It exists while it has a view. Pool.mu guards it.
type link struct {
	entry      *entry
	connection *connection
	views      map[*View]struct{}

	source    *Catalog // the connection's, as last seen
	catalog   *Catalog // that under the entry's rules; nil until known
	withdrawn bool
	missed    bool // a view went without the catalogue, so its arrival is news
}

// bind gives the view its link for an entry, making the connection if there is none.
func (v *View) bind(e *entry) *link {
	p, name := v.pool, e.server.Name
	k := p.keyFor(v.caller, e)
	c := p.connections[k]
	if c == nil {
		c = p.newConnection(k, e)
	}
	l := e.links[c]
	if l == nil {
		l = &link{entry: e, connection: c, views: map[*View]struct{}{}}
		e.links[c] = l
		c.addLink(l)
		l.update()
	}
	l.views[v] = struct{}{}
	if v.links == nil {
		v.links = map[string]*link{}
	}
	v.links[name] = l
	c.settings.join(v, name)
	return l
}

func (v *View) unbind(l *link) {
	c, name := l.connection, l.entry.server.Name
	c.settings.leave(v, name)
	delete(v.links, name)
	delete(l.views, v)
	if len(l.views) == 0 {
		delete(l.entry.links, c)
		delete(c.links, l)
		c.unsettle()
	}
	c.wakeCallers()
}

// rebind moves a link to wherever the view's entry and key now lead, and announces the difference.
func (v *View) rebind(old *link) {
	name := old.entry.server.Name
	v.unbind(old)
	v.version.Add(1)
	e := v.lookup(name)
	if e == nil {
		delete(v.subscriptions, name)
		v.announce(name, changes(old.shown(), nil))
		return
	}
	l := v.bind(e)
	if l.connection != old.connection && e.owner == old.entry.owner && e.obstacle() == "" {
		l.takeOver(old)
	}
	l.missed = l.missed || old.missed || old.catalog != nil
	if old.catalog != nil || old.missed {
		v.announce(name, changes(old.shown(), l.shown()))
	} else if old.withdrawn && !l.withdrawn {
		v.announce(name, everyList)
	}
}

// takeOver lets a link's connection stand in for the one that a view has just moved away from.
func (l *link) takeOver(old *link) {
	from, to := old.connection, l.connection
	to.stateLost = to.stateLost || from.stateLost || from.holdsState()
	// A changed server starts at once, so that a failure is rolled back before anybody needs it.
	// When only the view has changed, the server can wait for its next use.
	changed := l.entry != old.entry
	start := from.active() && !to.active() && (changed || from.catalog == nil || from.provisional || to.settings.subscribed())
	if to.catalog == nil && from.catalog != nil && (start || !changed) {
		to.catalog, to.provisional = from.catalog, changed || from.provisional
	}
	if start {
		to.want()
	}
	l.update()
}

// shown returns what the link adds to its views' lists.
func (l *link) shown() *Catalog {
	if l.withdrawn {
		return nil
	}
	return l.catalog
}

// update follows a change in the connection's catalogue or state, and announces it if it is real.
func (l *link) update() {
	catalog := l.catalog
	if l.source != l.connection.catalog {
		l.source, catalog = l.connection.catalog, l.entry.applyRules(l.connection.catalog)
	}
	withdrawn := l.connection.withdrawn || l.entry.obstacle() != ""
	if catalog == l.catalog && withdrawn == l.withdrawn {
		return
	}
	before, seen := l.shown(), l.catalog != nil || l.missed
	restored := l.withdrawn && !withdrawn
	l.catalog, l.withdrawn = catalog, withdrawn

	var methods []string
	switch {
	case restored && catalog == nil:
		methods = everyList
	case seen || restored:
		methods = changes(before, l.shown())
	}
	for v := range l.views {
		v.version.Add(1)
		v.announce(l.entry.server.Name, methods)
	}
}
