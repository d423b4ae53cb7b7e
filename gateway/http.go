package gateway

import (
	"io"
	"net/http"
	"strings"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// ServeHTTP serves /mcp, /mcp/SERVER, /healthz and /readyz. To mount it elsewhere, use http.StripPrefix.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	rest, isMCP := strings.CutPrefix(r.URL.Path, "/mcp")
	switch {
	case isMCP && (rest == "" || rest[0] == '/'):
		g.serveMCP(w, r, strings.TrimPrefix(rest, "/"))
	case r.URL.Path == "/healthz":
		_, _ = io.WriteString(w, "ok\n")
	case r.URL.Path == "/readyz":
		if err := g.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ready\n")
	default:
		http.Error(w, "Not found: the MCP endpoints are /mcp and /mcp/SERVER", http.StatusNotFound)
	}
}

// serveMCP serves one server if only names it, and else all of them.
func (g *Gateway) serveMCP(w http.ResponseWriter, r *http.Request, only string) {
	if only == "" {
		only = g.single()
	}
	var id wire.Raw
	err := g.CheckOrigin(r)
	if err == nil {
		switch r.Method {
		case http.MethodPost:
			id, err = g.post(w, r, only)
		case http.MethodGet:
			err = g.get(w, r, only)
		case http.MethodDelete:
			err = g.delete(w, r, only)
		default:
			err = notAllowed(w)
		}
	}
	if err != nil {
		turnAway(w, id, err)
	}
}

func notAllowed(w http.ResponseWriter) error {
	w.Header().Set("Allow", "POST, GET, DELETE")
	return refuse(http.StatusMethodNotAllowed, wire.CodeInvalidRequest, "Method not allowed: use POST, or GET and DELETE with an Mcp-Session-Id")
}

// post returns an error, and the id to go with it, only if it has written nothing.
func (g *Gateway) post(w http.ResponseWriter, r *http.Request, only string) (wire.Raw, error) {
	body, err := g.readBody(w, r)
	if err != nil {
		return nil, err
	}
	if wire.IsBatch(body) {
		return nil, g.postBatch(w, r, only, body)
	}
	m, malformed := wire.ParseFromClient(body)
	if m == nil {
		m = new(wire.Message)
	}
	principal, err := g.authenticate(r, m.Method, body)
	if err == nil {
		err = checkContentType(r)
	}
	if err == nil {
		err = malformed
	}
	if err != nil {
		return m.ID, err
	}

	out := &httpOutlet{w: w}
	defer out.close()
	x := &exchange{g: g, request: m, principal: principal, out: out, http: r, body: body}
	if x.peer, err = g.httpPeer(w, x, only); err != nil {
		return m.ID, err
	}
	defer x.peer.leave()
	if m.Kind != wire.Request {
		if err := x.receive(r.Context()); err != nil {
			return nil, err
		}
		w.WriteHeader(http.StatusAccepted)
		return nil, nil
	}
	x.serve(x.register(r.Context()))
	return nil, nil
}

// httpPeer finds the client that a message is from, or makes it. The caller must leave it.
func (g *Gateway) httpPeer(w http.ResponseWriter, x *exchange, only string) (*peer, error) {
	r, m := x.http, x.request
	if m.Kind == wire.Request && g.stopping.Err() != nil {
		return nil, errStopping
	}
	version := header(r, wire.HeaderVersion)
	stateless := m.Meta.Get(wire.MetaVersion) != nil || version >= wire.Stateless && header(r, wire.HeaderSession) == ""
	if !stateless && m.Method != "initialize" {
		s, err := g.httpSession(r, x.principal, only)
		if err != nil {
			return nil, err
		}
		return s.peer, nil
	}
	if only != "" && (!g.has(only) || !x.principal.MayReach(only)) {
		return nil, refuse(http.StatusNotFound, wire.CodeRefused, "Not found: there is no server named %.100q", only)
	}
	if stateless {
		if err := checkStateless(m, r); err != nil {
			return nil, err
		}
		return g.strangers.enter(origin{principal: x.principal.Name, only: only, parent: g.root}, m)
	}
	s, err := g.sessions.open(r.Context(), x.principal, only, m)
	if err != nil {
		return nil, err
	}
	w.Header().Set(wire.HeaderSession, s.id)
	return s.peer, nil
}

// httpSession finds a request's session. The caller must leave its peer.
func (g *Gateway) httpSession(r *http.Request, principal *Principal, only string) (*session, error) {
	id, version := header(r, wire.HeaderSession), header(r, wire.HeaderVersion)
	if version != "" && version != wire.Stateless && !wire.IsSessionRevision(version) {
		return nil, unsupportedVersion(version)
	}
	if id == "" {
		return nil, wire.Errorf(wire.CodeInvalidRequest, "Invalid request: there is no Mcp-Session-Id header; send initialize first")
	}
	return g.sessions.enter(r.Context(), id, principal, only)
}

// bodiless finds the session of a GET or DELETE. The caller must leave its peer.
func (g *Gateway) bodiless(w http.ResponseWriter, r *http.Request, only string) (*session, *Principal, error) {
	principal, err := g.authenticate(r, "", nil)
	switch {
	case err != nil:
		return nil, nil, err
	case header(r, wire.HeaderSession) == "":
		return nil, nil, notAllowed(w)
	case g.stopping.Err() != nil:
		return nil, nil, errStopping
	}
	s, err := g.httpSession(r, principal, only)
	return s, principal, err
}

func (g *Gateway) get(w http.ResponseWriter, r *http.Request, only string) error {
	s, principal, err := g.bodiless(w, r, only)
	if err != nil {
		return err
	}
	defer s.leave()
	from := cursor{call: feedStream}
	if eventID := header(r, wire.HeaderLastEventID); eventID != "" {
		if from, err = parseCursor(eventID); err != nil {
			return err
		}
		g.observer.Happened(Incident{Kind: Resumed, Count: 1})
	}
	out := &httpOutlet{w: w}
	defer out.close()
	x := &exchange{g: g, peer: s.peer, principal: principal, request: new(wire.Message), out: out, http: r}
	if from.call == feedStream {
		return x.serveFeed(r.Context(), from.seq)
	}
	return x.resume(r.Context(), from)
}

func (g *Gateway) delete(w http.ResponseWriter, r *http.Request, only string) error {
	s, _, err := g.bodiless(w, r, only)
	if err != nil {
		return err
	}
	defer s.leave()
	if err := g.sessions.end(r.Context(), s.id, s.principal); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
