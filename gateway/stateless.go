package gateway

import (
	"net/http"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// checkStateless validates a message of the stateless revision, and its headers if it came over HTTP.
func checkStateless(m *wire.Message, r *http.Request) error {
	if m.Kind != wire.Request {
		return nil
	}
	version := m.Meta.Text(wire.MetaVersion)
	switch {
	case version == "":
		return invalidParams("Invalid params: _meta has no %s", wire.MetaVersion)
	case r != nil && header(r, wire.HeaderVersion) != version:
		return headerMismatch(wire.HeaderVersion)
	case version != wire.Stateless:
		return unsupportedVersion(version)
	case m.Meta.Get(wire.MetaCapabilities).Kind() != '{':
		return invalidParams("Invalid params: _meta has no %s", wire.MetaCapabilities)
	case m.Meta.Get(wire.MetaLogLevel) != nil && wire.Severity(m.Meta.Text(wire.MetaLogLevel)) < 0:
		return invalidParams("Invalid params: %s is not a log level", wire.MetaLogLevel)
	case r == nil:
		return nil
	case !mirrors(r, wire.HeaderMethod, m.Method):
		return headerMismatch(wire.HeaderMethod)
	}
	if name, named := wire.RoutingName(m.Method, m.Body); named && !mirrors(r, wire.HeaderName, name) {
		return headerMismatch(wire.HeaderName)
	}
	return nil
}

func mirrors(r *http.Request, name, want string) bool {
	got, ok := wire.DecodeHeader(header(r, name))
	return ok && got == want && len(r.Header[name]) == 1
}

func headerMismatch(name string) error {
	return refuse(http.StatusBadRequest, wire.CodeHeaderMismatch, "Header mismatch: %s is missing, or differs from the body", name)
}

func unsupportedVersion(requested string) error {
	e := wire.Errorf(wire.CodeUnsupportedVersion, "Unsupported protocol version")
	e.Data = wire.Marshal(map[string]any{"supported": wire.Revisions, "requested": requested})
	return e
}

const (
	// largestCapabilities bounds what a client can make the gateway remember of it.
	largestCapabilities = 16 << 10
	// strangersPerOrigin is how many different sets of capabilities are remembered for one origin.
	strangersPerOrigin = 64
)

func checkCapabilities(capabilities wire.Raw) error {
	if len(capabilities) > largestCapabilities {
		return invalidParams("Invalid params: the client's capabilities take more than %d KiB", largestCapabilities>>10)
	}
	return nil
}

// strangers are the peers of stateless requests, kept so that each request need not make its own.
type strangers struct {
	g *Gateway

	mu    sync.Mutex
	peers map[origin]map[string]*peer // by capabilities
}

// enter returns a request's peer. The caller must leave it.
func (s *strangers) enter(from origin, m *wire.Message) (*peer, error) {
	capabilities := m.Meta.Get(wire.MetaCapabilities)
	if err := checkCapabilities(capabilities); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.peers[from][string(capabilities)]
	if p == nil {
		if len(s.peers[from]) >= strangersPerOrigin {
			s.drop(from, time.Now())
		}
		if s.peers[from] == nil {
			s.peers[from] = map[string]*peer{}
		}
		p = s.g.newPeer(from, wire.Stateless, capabilities, pool.ViewOptions{})
		s.peers[from][string(capabilities)] = p
	}
	p.enter()
	return p, nil
}

// sweep forgets the peers that have been quiet since then.
func (s *strangers) sweep(then time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for from := range s.peers {
		if from.link == "" {
			s.drop(from, then)
		}
	}
}

// forget closes the peers of a stream that has ended.
func (s *strangers) forget(from origin) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.peers[from] {
		p.view.Close()
	}
	delete(s.peers, from)
}

func (s *strangers) drop(from origin, quietSince time.Time) {
	for capabilities, p := range s.peers[from] {
		if !p.activeSince(quietSince) {
			p.view.Close()
			delete(s.peers[from], capabilities)
		}
	}
	if len(s.peers[from]) == 0 {
		delete(s.peers, from)
	}
}
