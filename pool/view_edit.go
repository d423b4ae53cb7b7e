package pool

import "fmt"

// Add gives the view a server, which starts on first use. If the view has added one of that name,
// the recipes must be equal: the connection stays, and the new rules apply.
func (v *View) Add(s Server) error {
	return v.edit([]Server{s}, func(drafts []draft) error {
		d := drafts[0]
		if old := v.entries[s.Name]; old != nil && (old.recipe.exact != d.recipe.exact || old.server.Share != s.Share) {
			return fmt.Errorf("the view has another server named %q; use Replace to change it", s.Name)
		}
		v.define(d.server, d.recipe)
		return nil
	})
}

// Replace changes one of the view's servers, or overrides an inherited one. If the recipe differs,
// the old connections finish their calls and stop, new calls wait, and the new recipe starts. If
// that fails, the server goes back to the old recipe, under the new rules, and an event says so.
func (v *View) Replace(s Server) error {
	return v.edit([]Server{s}, func(drafts []draft) error {
		if v.lookup(s.Name) == nil {
			return fmt.Errorf("%w: %q", ErrUnknownServer, s.Name)
		}
		v.define(drafts[0].server, drafts[0].recipe)
		return nil
	})
}

// SetServers adds, replaces and removes until the view's own servers are these. Those that have not
// changed are left alone, even if they were rolled back. If one is invalid, nothing changes.
func (v *View) SetServers(servers []Server) error {
	return v.edit(servers, func(drafts []draft) error {
		kept := make(map[string]bool, len(drafts))
		for _, d := range drafts {
			if kept[d.server.Name] {
				return fmt.Errorf("two servers are named %q", d.server.Name)
			}
			kept[d.server.Name] = true
		}
		for name := range v.entries {
			if !kept[name] {
				v.setEntry(name, nil)
			}
		}
		for _, d := range drafts {
			if old := v.entries[d.server.Name]; old == nil || !old.rejected.matches(d.server, d.recipe) {
				v.define(d.server, d.recipe)
			}
		}
		return nil
	})
}

// Remove takes away a server that was added to this view. It finishes the calls that it has been
// sent, and a start that is queued or under way is given up.
func (v *View) Remove(server string) error {
	return v.editEntry(server, func(*entry) { v.setEntry(server, nil) })
}

// Disconnect stops a server that was added to this view, and keeps it from starting until
// [View.Reconnect]. A connection that other views use goes on running for them.
func (v *View) Disconnect(server string) error {
	return v.editEntry(server, func(e *entry) {
		e.disconnected = true
		e.refresh()
		v.retire(e)
	})
}

// Reconnect undoes [View.Disconnect]. The server starts again on its next use.
func (v *View) Reconnect(server string) error {
	return v.editEntry(server, func(e *entry) {
		if e.disconnected {
			e.disconnected = false
			e.refresh()
		}
	})
}

// draft is a server after the slow part of adding it, which is done before the lock is taken.
type draft struct {
	server *Server
	recipe recipe
}

func (v *View) edit(servers []Server, change func([]draft) error) error {
	drafts := make([]draft, len(servers))
	for i, s := range servers {
		if err := s.validate(); err != nil {
			return err
		}
		drafts[i] = draft{server: s.clone(), recipe: recipeOf(&s)}
		v.pool.cache.loadEra(drafts[i].recipe.shelf)
	}
	v.pool.mu.Lock()
	defer v.pool.unlock()
	if err := v.checkOpen(); err != nil {
		return err
	}
	return change(drafts)
}

func (v *View) editEntry(server string, change func(*entry)) error {
	return v.edit(nil, func([]draft) error {
		e := v.entries[server]
		if e == nil {
			return fmt.Errorf("%w among those added to this view: %q", ErrUnknownServer, server)
		}
		change(e)
		return nil
	})
}

// define makes s the view's server of its name, and returns the entry.
func (v *View) define(s *Server, r recipe) *entry {
	old := v.entries[s.Name]
	if old.matches(s, r) {
		old.rejected = nil
		return old
	}
	e := &entry{server: s, recipe: r, owner: v, links: map[*connection]*link{}}
	if old != nil {
		e.succeed(old)
	}
	v.setEntry(s.Name, e)
	return e
}

// setEntry installs an entry, or with nil removes one, and moves every view that it concerns.
func (v *View) setEntry(name string, e *entry) {
	old := v.entries[name]
	if e == nil {
		delete(v.entries, name)
	} else {
		if v.entries == nil {
			v.entries = map[string]*entry{}
		}
		v.entries[name] = e
		v.pool.owners[v] = struct{}{}
	}
	v.eachHeir(name, func(heir *View) {
		heir.sorted = nil
		heir.version.Add(1)
		if l := heir.links[name]; l != nil {
			heir.rebind(l)
		} else if old == nil {
			heir.announce(name, everyList)
		}
	})
	if old != nil && (e == nil || e.recipe.exact != old.recipe.exact || e.server.Share != old.server.Share || e.obstacle() != "") {
		v.retire(old)
	}
}

// retire keeps the connections of an entry's recipe that no view uses from lingering.
func (v *View) retire(e *entry) {
	for _, c := range v.pool.connections {
		if c.key.recipe == e.recipe.exact && c.key.share == e.server.Share && len(c.links) == 0 {
			c.retiredBy = v
			c.unsettle()
		}
	}
}

// rollBack puts the recipe that last started in the place of one that failed to.
func (e *entry) rollBack() {
	server := e.server.withRecipeOf(e.fallback.server)
	restored := e.owner.define(&server, e.fallback.recipe)
	restored.proven, restored.failure = true, e.failure
	restored.rejected = &entry{server: e.server, recipe: e.recipe}
	for c := range restored.links {
		c.failure = e.failure
		c.record(Event{State: c.state, Reason: ReasonRolledBack, Error: e.failure.event.Error})
	}
}
