package daemon

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/pool"
)

// unusedTimeout is how long a background daemon outlasts its last client.
const unusedTimeout = 30 * time.Minute

// usage knows whether anything is using the socket.
type usage struct {
	mu      sync.Mutex // guards all fields
	open    int        // requests, streams among them
	changed chan struct{}
}

func newUsage() *usage { return &usage{changed: make(chan struct{})} }

func (u *usage) track(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		u.add(1)
		defer u.add(-1)
		next.ServeHTTP(w, r)
	})
}

func (u *usage) add(n int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.open += n
	close(u.changed)
	u.changed = make(chan struct{})
}

// awaitQuiet reports whether a span with no use at all came before ctx ended.
func (u *usage) awaitQuiet(ctx context.Context, span time.Duration) bool {
	for {
		var passed <-chan time.Time
		u.mu.Lock()
		changed := u.changed
		if u.open == 0 {
			passed = time.After(span)
		}
		u.mu.Unlock()

		select {
		case <-passed:
			return true
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

func (d *daemon) stopWhenUnused(ctx context.Context) {
	for d.usage.awaitQuiet(ctx, unusedTimeout) {
		if !d.busy() {
			d.Logger.Info("stopping", "reason", "unused")
			d.stop()
		}
	}
}

// busy reports whether stopping would lose something: a call, perhaps a task whose
// client has gone, or the state that a server holds for one client.
func (d *daemon) busy() bool {
	return slices.ContainsFunc(d.gateway.Pool().Status(), func(s pool.Status) bool {
		return s.Calls > 0 || s.State == pool.StateReady && s.Share == pool.ShareSession.String()
	})
}
