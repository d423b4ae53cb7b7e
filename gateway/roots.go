package gateway

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	// rootsRequest starts the id of each roots/list that the gateway sends.
	rootsRequest = "holdfast-roots-"
	// rootsPatience is how long a request waits for them. After that, servers ask the client themselves.
	rootsPatience = 3 * time.Second
	largestRoots  = 256 << 10
)

// roots is the gateway's question to a client for its roots, which are part of the recipe of its connections.
type roots struct {
	mu      sync.Mutex
	pending chan struct{} // closed by the answer
}

// ask returns the channel to wait on, and whether the caller is the one to send the question.
func (r *roots) ask() (answered <-chan struct{}, first bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if first = r.pending == nil; first {
		r.pending = make(chan struct{})
	}
	return r.pending, first
}

func (r *roots) arrived() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending != nil {
		close(r.pending)
		r.pending = nil
	}
}

// learnRoots asks on the request's own stream, which is the only one that the client is sure to have.
func (x *exchange) learnRoots(ctx context.Context) {
	s := x.peer.session
	if s == nil || s.settings.Load().RootsAsked || s.declared.Get("roots") == nil {
		return
	}
	answered, first := s.roots.ask()
	if s.settings.Load().RootsAsked { // the answer came just now
		s.roots.arrived()
		return
	}
	if first {
		id := rootsRequest + strconv.FormatInt(time.Now().UnixNano(), 36)
		_ = x.out.send("", wire.NewRequest(wire.Quote(id), "roots/list", nil)) // if it fails, so does ctx
	}
	select {
	case <-answered:
	case <-ctx.Done():
		if first {
			s.roots.arrived() // so that the next request asks again
		}
	case <-time.After(rootsPatience):
		_ = s.setRoots(ctx, nil)
	}
}

func isRootsAnswer(m *wire.Message) bool { return strings.HasPrefix(wire.Unquote(m.ID), rootsRequest) }

// setRoots moves the session to the connections for these roots. Anything but a list means that they are unknown.
func (s *session) setRoots(ctx context.Context, list wire.Raw) error {
	if list = list.Clone(); list.Kind() != '[' || len(list) > largestRoots {
		list = nil
	}
	s.view.SetRoots(list)
	defer s.roots.arrived()
	return s.change(ctx, func(to *settings) { to.Roots, to.RootsAsked = list, true })
}
