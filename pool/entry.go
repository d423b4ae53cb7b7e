package pool

import "fmt"

// entry is a server as one view defines it. A change to the server makes a new entry.
type entry struct {
	server *Server
	recipe recipe
	owner  *View

	// Guarded by Pool.mu.
	links        map[*connection]*link
	disconnected bool
	proven       bool   // this recipe has started
	fallback     *entry // the proven entry to go back to if this one fails to start
	rejected     *entry // the entry that failed, if this one stands in for it
	failure      *failure
	// The latest catalogue that the rules were applied to, so that links can share the result.
	unruled, ruled *Catalog
}

// succeed carries over from the entry that e replaces.
func (e *entry) succeed(old *entry) {
	e.disconnected = old.disconnected
	switch {
	case e.recipe.exact == old.recipe.exact:
		e.proven, e.fallback, e.failure = old.proven, old.fallback, old.failure
	case old.proven:
		e.fallback = &entry{server: old.server, recipe: old.recipe}
	case old.fallback != nil && old.fallback.recipe.exact != e.recipe.exact:
		e.fallback = old.fallback
	}
}

// matches reports whether defining the server again would change nothing.
func (e *entry) matches(s *Server, r recipe) bool {
	return e != nil && e.recipe.exact == r.exact && e.recipe.shelf == r.shelf &&
		e.server.Share == s.Share && e.server.sameRules(s)
}

// obstacle returns what a person did to keep the server from running, or "".
func (e *entry) obstacle() Reason {
	switch {
	case e.server.Disabled || e.owner.pool.disabled[e.server.Name]:
		return ReasonDisabled
	case e.disconnected:
		return ReasonDisconnected
	case e.server.Untrusted:
		return ReasonUntrusted
	case e.server.Broken != nil:
		return ReasonBroken
	}
	return ""
}

// refusal explains the obstacle to a caller, or is nil.
func (e *entry) refusal() error {
	why := e.obstacle()
	if why == "" {
		return nil
	}
	name := e.server.Name
	switch why {
	case ReasonDisabled:
		return fmt.Errorf("server %q is %w; run `holdfast enable %s`", name, ErrDisabled, name)
	case ReasonDisconnected:
		return fmt.Errorf("server %q is %w until it is reconnected", name, ErrDisabled)
	case ReasonUntrusted:
		return fmt.Errorf("server %q is %w; run `holdfast trust` in its folder", name, ErrUntrusted)
	default:
		return fmt.Errorf("server %q cannot start: %w", name, e.server.Broken)
	}
}

func (e *entry) applyRules(catalog *Catalog) *Catalog {
	if catalog != e.unruled {
		e.unruled, e.ruled = catalog, catalog.under(e.server)
	}
	return e.ruled
}

// refresh tells the entry's views and connections that its obstacle has changed.
func (e *entry) refresh() {
	for c := range e.links {
		c.unsettle()
	}
	name, usable := e.server.Name, e.obstacle() == ""
	e.owner.eachHeir(name, func(v *View) {
		v.version.Add(1)
		if usable && v.links[name] == nil {
			v.announce(name, everyList)
		}
	})
}
