package gateway

import (
	"context"
	"errors"
	"sync"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// The causes with which a request's context ends. Any other means that its connection broke.
var (
	errCancelled = errors.New("the client cancelled the request")
	errLeft      = errors.New("the client has left")
)

// requests are those of one session or stream that this replica is serving, so that they can be cancelled.
type requests struct {
	mu      sync.Mutex
	running map[*exchange]struct{}
}

// register must come before the client's next message is read, since that may be the cancel.
func (x *exchange) register(parent context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(parent)
	x.cancel = cancel
	if x.requests == nil && x.peer.session != nil {
		x.requests = x.peer.session.requests
	}
	if r := x.requests; r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.running == nil {
			r.running = map[*exchange]struct{}{}
		}
		r.running[x] = struct{}{}
	}
	return ctx
}

func (x *exchange) unregister() {
	if r := x.requests; r != nil {
		r.mu.Lock()
		delete(r.running, x)
		r.mu.Unlock()
	}
	x.cancel(nil)
}

// cancel reports whether the request was one of these.
func (r *requests) cancel(id wire.Raw) (found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for x := range r.running {
		if sameID(x.request.ID, id) {
			x.cancel(errCancelled)
			found = true
		}
	}
	return found
}

func (r *requests) cancelAll(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for x := range r.running {
		x.cancel(cause)
	}
}

func sameID(a, b wire.Raw) bool { return string(a) == string(b) }
