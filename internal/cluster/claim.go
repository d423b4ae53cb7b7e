package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/pool"
)

// sweepEvery is how often the claims of dead replicas are cleared away. They do
// no harm, but that of a session which has ended would never be taken over.
const sweepEvery = 10 * time.Minute

// claim makes h the placement's home, or returns a tunnel to the one that is.
func (n *Node) claim(ctx context.Context, h *home) (*tunnel, error) {
	key, self := h.placement.Key, h.lease.Replica()
	holder, rev, err := n.claims.Get(ctx, key)
	switch {
	case errors.Is(err, store.ErrNotFound):
		h.rev, err = n.claims.Create(ctx, key, []byte(self), 0)
	case err == nil:
		if string(holder) != self {
			tunnel, err := n.reach(ctx, string(holder), h.placement)
			if !errors.Is(err, errPeerDied) && !errors.Is(err, errRefused) {
				return tunnel, err
			}
		}
		// If the holder has taken its claim up again meanwhile, rev is stale.
		h.rev, err = n.claims.Update(ctx, key, []byte(self), rev, 0)
	}
	if errors.Is(err, store.ErrConflict) {
		return nil, errUnsettled
	}
	return nil, unplaced(err)
}

// reach opens a tunnel to the holder of a claim, if it lives.
func (n *Node) reach(ctx context.Context, holder string, p pool.Placement) (*tunnel, error) {
	alive, err := n.store.Alive(ctx, holder)
	if err != nil {
		return nil, unplaced(err)
	}
	if !alive {
		return nil, errPeerDied
	}
	return n.open(ctx, holder, p)
}

func unplaced(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot tell which replica runs the server: %w", err)
}

// release gives up a claim. If that fails, the next replica to find it is
// refused a tunnel and takes it over.
func (n *Node) release(h *home) {
	if h.rev != 0 {
		_ = n.claims.Delete(context.Background(), h.placement.Key, h.rev)
	}
}

func (n *Node) sweep(ctx context.Context) {
	for claim, err := range n.claims.All(ctx) {
		if err != nil {
			return
		}
		if alive, err := n.store.Alive(ctx, string(claim.Value)); err == nil && !alive {
			_ = n.claims.Delete(ctx, claim.Key, claim.Rev) // or another replica has, or has taken it over
		}
	}
}
