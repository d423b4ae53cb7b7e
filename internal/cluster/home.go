package cluster

import (
	"context"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/pool"
)

// A home is this replica's claim on a placement. It is kept while the connection
// or a tunnel to it lives, so a server that restarts does not move, and a
// replica that serves a tunnel never forwards it further.
type home struct {
	placement pool.Placement
	lease     *store.Lease
	rev       uint64 // of the claim; written only by the founder, before ready

	users int  // guarded by Node.mu
	ready bool // guarded by Node.mu; false until the founder has connected
}

// enter counts a user of a placement's home, and founds one if there is none.
// It returns nil while another caller is founding it.
func (n *Node) enter(p pool.Placement) (h *home, founded bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch h = n.homeOf(p.Key); {
	case h == nil:
		h, founded = &home{placement: p, lease: n.store.Lease()}, true
		n.homes[p.Key] = h
	case !h.ready:
		return nil, false
	}
	h.users++
	return h, founded
}

// homeOf needs Node.mu. A home from a lost lease does not count.
func (n *Node) homeOf(key string) *home {
	if h := n.homes[key]; h != nil && h.lease.Context().Err() == nil {
		return h
	}
	return nil
}

func (n *Node) leave(h *home) {
	n.mu.Lock()
	h.users--
	last := h.users == 0
	if last && n.homes[h.placement.Key] == h {
		delete(n.homes, h.placement.Key)
	}
	n.mu.Unlock()
	if last {
		n.release(h)
	}
}

// host makes the real connection, which takes over the caller's use of h.
func (n *Node) host(ctx context.Context, h *home, config client.Config) (*client.Conn, error) {
	conn, err := client.Connect(ctx, config)
	if err != nil || config.URL != "" && conn.Server().Era == client.StatelessEra {
		n.leave(h) // a stateless remote server needs no home
		return conn, err
	}
	n.mu.Lock()
	h.ready = true
	n.mu.Unlock()
	n.spawn(func() {
		select {
		case <-conn.Done():
		case <-h.lease.Context().Done():
		case <-n.ctx.Done():
		}
		conn.Close()
		<-conn.Gone() // no replacement may start elsewhere while the process lives
		n.leave(h)
	})
	return conn, nil
}
