package cluster

import (
	"context"
	"encoding/json/v2"
	"errors"
	"uuid"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/pool"
)

type tunnelID = uuid.UUID

// An opening asks a home for a tunnel.
type opening struct {
	Tunnel  tunnelID   `json:"tunnel"`
	Replica string     `json:"replica"`
	Key     string     `json:"key"`
	Era     client.Era `json:"era"`
}

// forward connects to a placement's home. If the home has gone again already,
// the claim is there to be taken.
func forward(ctx context.Context, config client.Config, t *tunnel) (*client.Conn, error) {
	conn, err := client.Forward(ctx, config, t)
	if errors.Is(err, client.ErrUnreachable) {
		return nil, errUnsettled
	}
	return conn, err
}

// open asks a replica for a tunnel to the connection that it hosts.
func (n *Node) open(ctx context.Context, peer string, p pool.Placement) (*tunnel, error) {
	lease, id := n.store.Lease(), uuid.New()
	request, err := json.Marshal(opening{Tunnel: id, Replica: lease.Replica(), Key: p.Key, Era: p.Era})
	if err != nil {
		return nil, err
	}
	t := n.addTunnel(lease, id, peer)
	ctx, cancel := context.WithTimeout(ctx, resendAfter)
	defer cancel()
	receipt, err := n.store.Ask(ctx, peer, openTopic, request)
	switch {
	case string(receipt) == taken:
		return t, nil
	case string(receipt) == unknown:
		t.end(errRefused)
		return nil, errRefused
	case err == nil, errors.Is(err, store.ErrUndelivered):
		t.end(errUnsettled)
	default:
		_ = t.Close() // the other end may have opened
	}
	return nil, errUnsettled
}

// accept answers an opening, and serves the tunnel.
func (n *Node) accept(request []byte, root *pool.View) []byte {
	var o opening
	if err := json.Unmarshal(request, &o); err != nil {
		return []byte(unknown)
	}
	h, receipt := n.visit(o.Key)
	if h != nil {
		t := n.addTunnel(h.lease, o.Tunnel, o.Replica)
		n.spawn(func() {
			defer n.leave(h)
			p := h.placement
			p.Era = o.Era // a server of both eras has a connection for each, at one home
			serve(t, root, p, &n.gate)
		})
	}
	return []byte(receipt)
}

// visit counts a tunnel as a user of a home, if there is one and it is ready.
func (n *Node) visit(key string) (_ *home, receipt string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch h := n.homeOf(key); {
	case h == nil:
		return nil, unknown
	case !h.ready, n.gate.isShut():
		return nil, notYet
	default:
		h.users++
		return h, taken
	}
}

// addTunnel makes this replica's end of a tunnel, which lasts as long as a lease.
func (n *Node) addTunnel(lease *store.Lease, id tunnelID, peer string) *tunnel {
	t := newTunnel(lease.Context(), n.store, id, peer)
	n.mu.Lock()
	n.tunnels[id] = t
	n.mu.Unlock()
	n.spawn(func() {
		t.watch(n.ctx)
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.tunnels, id)
	})
	return t
}

// receive hands a frame to its tunnel.
func (n *Node) receive(data []byte) []byte {
	f, ok := decodeFrame(data)
	n.mu.Lock()
	t := n.tunnels[f.tunnel]
	n.mu.Unlock()
	if !ok || t == nil {
		return []byte(unknown)
	}
	return []byte(t.receive(f))
}
