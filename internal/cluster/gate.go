package cluster

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wait"
)

// A gate counts the forwarded calls that run on this replica, so that it can
// stop without cutting one short.
type gate struct {
	closed chan struct{} // closed when the tunnels are to end
	relays atomic.Int64  // those that have not ended

	mu      sync.Mutex // guards the rest
	running int
	shut    bool          // no more calls may enter
	idle    chan struct{} // while draining: closed by the last call to leave
}

func (g *gate) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.shut {
		g.running++
	}
	return !g.shut
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running--; g.running == 0 && g.idle != nil {
		g.shut = true
		close(g.idle)
	}
}

func (g *gate) isShut() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.shut
}

// drain shuts the gate at the first moment with no call running. A call that is
// turned away waits for the server to move, so until half of ctx's time is gone
// a long call does not make the others wait.
func (g *gate) drain(ctx context.Context) {
	defer g.close(ctx)
	g.mu.Lock()
	g.idle = make(chan struct{})
	g.shut = g.running == 0
	done := g.shut
	g.mu.Unlock()
	if done {
		return
	}

	shut := func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.shut = true
	}
	defer shut()
	if deadline, ok := ctx.Deadline(); ok {
		defer time.AfterFunc(time.Until(deadline)/2, shut).Stop()
	}
	select {
	case <-g.idle:
	case <-ctx.Done():
	}
}

// close waits for the relays' farewells. Without one, a call that was on its way here would have to count as unknown.
func (g *gate) close(ctx context.Context) {
	close(g.closed)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for waiting := true; waiting && g.relays.Load() > 0; {
		waiting = wait.Sleep(ctx, time.Millisecond)
	}
}
