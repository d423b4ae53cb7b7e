package gateway

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// An origin is where a client's requests come from, and so which servers they can mean.
type origin struct {
	principal string
	// link is the id of the session or the stream. A stateless HTTP client has none.
	link string
	// only names the one server that is served, under its own names. Empty serves all.
	only   string
	parent *pool.View
}

// A peer is a client as the gateway knows it: a session, or the stateless requests that have one origin and equal capabilities.
type peer struct {
	origin
	version      string
	capabilities wire.Raw
	declared     wire.Object // the capabilities, parsed
	view         *pool.View
	meter        *meter
	session      *session // nil if stateless

	logging  sync.Once    // asks its servers for logs
	visitors atomic.Int32 // requests and streams under way
	lastSeen atomic.Int64 // Unix nanoseconds
}

func (g *Gateway) newPeer(from origin, version string, capabilities wire.Raw, options pool.ViewOptions) *peer {
	p := &peer{origin: from, version: version, capabilities: capabilities.Clone(), meter: g.meters.of(from.principal)}
	p.declared, _ = wire.ParseObject(p.capabilities) // a client that declares nonsense has declared nothing
	p.view = from.newView(version, p.capabilities, options)
	p.touch()
	return p
}

func (o origin) newView(version string, capabilities wire.Raw, options pool.ViewOptions) *pool.View {
	options.Principal, options.Session, options.Capabilities = o.principal, o.link, capabilities
	if options.Era = client.SessionEra; version == wire.Stateless {
		options.Era = client.StatelessEra
	}
	return o.parent.Child(options)
}

func (p *peer) stateless() bool { return p.session == nil }

func (p *peer) enter() { p.visitors.Add(1) }

func (p *peer) leave() {
	if p.visitors.Add(-1) == 0 {
		p.touch()
	}
}

func (p *peer) touch() { p.lastSeen.Store(time.Now().UnixNano()) }

// activeSince reports whether the client has had a request, an event or an open stream since then.
func (p *peer) activeSince(then time.Time) bool {
	return p.visitors.Load() > 0 || p.lastSeen.Load() > then.UnixNano()
}

// sees reports whether a server is one of the client's.
func (o origin) sees(principal *Principal, server string) bool {
	return (o.only == "" || o.only == server) && principal.MayReach(server)
}

func (p *peer) hasTasks() bool {
	return p.stateless() && p.declared.Object("extensions").Get(wire.TasksExtension) != nil
}

// canAnswer reports whether the client declared what a question needs.
func (p *peer) canAnswer(q client.Question) bool {
	switch q.Method {
	case "sampling/createMessage":
		return p.declared.Get("sampling") != nil
	case "roots/list":
		return p.declared.Get("roots") != nil
	case "elicitation/create":
		modes := p.declared.Object("elicitation")
		if params, _ := wire.ParseObject(q.Params); params.Text("mode") == "url" {
			return modes.Get("url") != nil
		}
		// Naming no mode means forms.
		return modes != nil && (modes.Get("form") != nil || modes.Get("url") == nil)
	}
	return !p.stateless()
}
