package gateway

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// The causes with which a request's context ends. Any other means that its connection broke.
var (
	errCancelled = errors.New("the client cancelled the request")
	errLeft      = errors.New("the client has left")
)

// withdrawn reports whether a request's client has said that it wants no answer.
func withdrawn(ctx context.Context) bool {
	return ctx.Err() != nil && (errors.Is(context.Cause(ctx), errCancelled) || errors.Is(context.Cause(ctx), errLeft))
}

// requests are those of one session or stream that this replica is serving, so that they can be cancelled.
type requests struct {
	mu      sync.Mutex
	running []*exchange
}

// A registration is an exchange's place among its requests, whose lock guards it.
type registration struct {
	index int
	// quick is its run while it waits for a quick answer, which its context does not interrupt.
	quick *run
}

// register returns a context that the client can cancel. It must come before the client's next message is read, since that may be the cancel.
func (x *exchange) register(ctx context.Context) context.Context {
	if x.requests == nil && x.peer.session != nil {
		x.requests = x.peer.session.requests
	}
	r := x.requests
	if r == nil {
		return ctx
	}
	if x.http != nil {
		ctx = context.WithoutCancel(ctx) // a disconnect is not a cancel; see whileConnected
	}
	ctx, x.cancel = context.WithCancelCause(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	x.place.index, r.running = len(r.running), append(r.running, x)
	return ctx
}

func (x *exchange) setRunning(ctx context.Context, quick *run) {
	r := x.requests
	if r == nil {
		return
	}
	r.mu.Lock()
	x.place.quick = quick
	r.mu.Unlock()
	if quick != nil && ctx.Err() != nil {
		quick.Cancel(context.Cause(ctx).Error())
	}
}

// whileConnected has a registered request's context end with its HTTP connection too.
func (x *exchange) whileConnected() (stop func() bool) {
	if x.http == nil || x.cancel == nil {
		return func() bool { return false }
	}
	return context.AfterFunc(x.http.Context(), func() { x.cancel(context.Canceled) })
}

func (x *exchange) unregister() {
	if r := x.requests; r != nil {
		r.mu.Lock()
		last := len(r.running) - 1
		r.running[x.place.index], r.running[last].place.index = r.running[last], x.place.index
		r.running = slices.Delete(r.running, last, last+1)
		r.mu.Unlock()
		x.cancel(nil)
	}
}

// cancel reports whether the request was one of these.
func (r *requests) cancel(id wire.Raw) bool {
	return r.end(errCancelled, func(x *exchange) bool { return sameID(x.request.ID, id) })
}

func (r *requests) cancelAll(cause error) { r.end(cause, func(*exchange) bool { return true }) }

func (r *requests) end(cause error, matches func(*exchange) bool) (found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, x := range r.running {
		if matches(x) {
			found = true
			if x.cancel(cause); x.place.quick != nil {
				x.place.quick.Cancel(cause.Error())
			}
		}
	}
	return found
}

func sameID(a, b wire.Raw) bool { return string(a) == string(b) }
