package pool

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/holdfast-mcp/holdfast/client"
)

// View is one conversation's or client's use of a [Pool]. It has the servers that were added to it
// and those of its parent, and refers to a connection from the first time that it uses one.
type View struct {
	pool    *Pool
	parent  *View
	options ViewOptions
	id      string // the owner of its calls

	version  atomic.Uint64
	logLevel atomic.Int64 // written under Pool.mu
	snapshot atomic.Pointer[Snapshot]

	// Guarded by Pool.mu. The maps are nil until needed, since most views use few of them.
	caller        caller
	closed        bool
	calls         int  // that have started and not ended
	released      bool // closed, and its last call has ended
	children      map[*View]struct{}
	entries       map[string]*entry
	sorted        []*Server // caches Servers; nil when stale
	links         map[string]*link
	subscriptions map[string]map[string]struct{} // URIs by server
}

// View returns a new view with no servers. Close it to release its connections.
func (p *Pool) View(options ViewOptions) *View {
	v := &View{pool: p, options: options, id: rand.Text(), caller: caller{
		principal:    options.Principal,
		session:      options.Session,
		capabilities: offered(options.Capabilities),
		roots:        canonical(options.Roots),
		era:          cmp.Or(options.Era, client.SessionEra),
	}}
	v.logLevel.Store(noLevel)
	return v
}

// Child returns a view that inherits the servers of v, now and as they change. It may add its own,
// and override one of its parent's by adding another of that name.
func (v *View) Child(options ViewOptions) *View {
	child := v.pool.View(options.inherit(v.options))
	child.parent = v
	v.pool.mu.Lock()
	defer v.pool.mu.Unlock()
	if options.Roots == nil {
		child.caller.roots = v.caller.roots
	}
	if child.closed, child.released = v.closed, v.closed; !child.closed {
		if v.children == nil {
			v.children = map[*View]struct{}{}
		}
		v.children[child] = struct{}{}
	}
	return child
}

func (o ViewOptions) inherit(parent ViewOptions) ViewOptions {
	o.Principal = cmp.Or(o.Principal, parent.Principal)
	o.Session = cmp.Or(o.Session, parent.Session)
	o.Era = cmp.Or(o.Era, parent.Era)
	if o.Capabilities == nil {
		o.Capabilities = parent.Capabilities
	}
	if o.Trust == nil {
		o.Trust = parent.Trust
	}
	if o.Filter == nil {
		o.Filter = parent.Filter
	}
	if o.Permit == nil {
		o.Permit = parent.Permit
	}
	return o
}

// Close releases the references of the view and of its children, never those of its parent.
// No call starts on them afterwards. One that has started goes on, through restarts too, and
// delays the release until it ends.
func (v *View) Close() {
	v.pool.mu.Lock()
	defer v.pool.unlock()
	v.close()
}

func (v *View) close() {
	v.closed = true
	for child := range v.children {
		child.close()
	}
	v.releaseIfDone()
}

// releaseIfDone lets go of all that a closed view has, once no call depends on it.
func (v *View) releaseIfDone() {
	if !v.closed || v.released || v.calls > 0 || len(v.children) > 0 {
		return
	}
	for _, l := range v.links {
		v.unbind(l)
	}
	v.released, v.entries, v.sorted = true, nil, nil
	v.version.Add(1)
	delete(v.pool.owners, v)
	if v.parent != nil {
		delete(v.parent.children, v)
		v.parent.releaseIfDone()
	}
}

// SetRoots changes the view's roots, which moves it to other connections.
func (v *View) SetRoots(roots client.Raw) {
	text := canonical(roots)
	v.pool.mu.Lock()
	defer v.pool.unlock()
	if text == v.caller.roots {
		return
	}
	v.caller.roots = text
	for _, l := range slices.Collect(maps.Values(v.links)) {
		v.rebind(l)
	}
}

// Version changes whenever the view's servers, their catalogues or [View.Withdrawn] do, except
// that it cannot follow the answers of [ViewOptions.Trust]. Read it before what it is to vouch for.
func (v *View) Version() uint64 { return v.version.Load() }

// Servers returns the view's servers, inherited ones too, sorted by name. Do not change them.
func (v *View) Servers() []*Server {
	v.pool.mu.Lock()
	defer v.pool.mu.Unlock()
	return v.servers()
}

func (v *View) servers() []*Server {
	if v.closed {
		return nil
	}
	var inherited []*Server
	if v.parent != nil {
		inherited = v.parent.servers()
	}
	if len(v.entries) == 0 {
		return inherited
	}
	if v.sorted == nil {
		all := slices.DeleteFunc(slices.Clone(inherited), func(s *Server) bool { return v.entries[s.Name] != nil })
		for _, e := range v.entries {
			all = append(all, e.server)
		}
		slices.SortFunc(all, func(a, b *Server) int { return cmp.Compare(a.Name, b.Name) })
		v.sorted = slices.Clip(all)
	}
	return v.sorted
}

// Server returns the view's server of that name, or nil. Do not change it.
func (v *View) Server(name string) *Server {
	v.pool.mu.Lock()
	defer v.pool.mu.Unlock()
	if e := v.lookup(name); e != nil {
		return e.server
	}
	return nil
}

func (v *View) lookup(name string) *entry {
	for ; v != nil && !v.released; v = v.parent {
		if e := v.entries[name]; e != nil {
			return e
		}
	}
	return nil
}

// eachHeir visits v, and each descendant that takes the server of that name from it.
func (v *View) eachHeir(name string, visit func(*View)) {
	visit(v)
	for child := range v.children {
		if child.entries[name] == nil {
			child.eachHeir(name, visit)
		}
	}
}

// lockLink returns the view's link to a server that it may use.
// It returns with the pool's lock held, also when it fails.
func (v *View) lockLink(name string) (*link, error) {
	var trusted *entry
	v.pool.mu.Lock()
	for {
		l, err := v.link(name)
		if err != nil || v.options.Trust == nil || l.entry == trusted {
			return l, err
		}
		trusted = l.entry
		v.pool.unlock()
		ok := v.options.Trust(trusted.server)
		v.pool.mu.Lock()
		if !ok {
			return nil, fmt.Errorf("server %q is %w", name, ErrUntrusted)
		}
	}
}

// link is lockLink for one who holds the lock, less the question of trust.
func (v *View) link(name string) (*link, error) {
	if v.released || v.pool.closing {
		return nil, v.checkOpen()
	}
	l := v.links[name]
	if l == nil {
		e := v.lookup(name)
		if e == nil {
			return nil, fmt.Errorf("%w: %q", ErrUnknownServer, name)
		}
		l = v.bind(e)
	}
	return l, l.entry.refusal()
}

func (v *View) checkOpen() error {
	switch {
	case v.pool.closing:
		return fmt.Errorf("the pool has %w", ErrClosed)
	case v.closed:
		return fmt.Errorf("the view has %w", ErrClosed)
	}
	return nil
}

// concernedBy reports whether an event belongs to the view. c is nil for a server with no connection.
func (v *View) concernedBy(server string, c *connection) bool {
	if c == nil {
		return v.lookup(server) != nil
	}
	l := v.links[server]
	return l != nil && l.connection == c
}
