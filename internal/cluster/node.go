package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/wait"
	"github.com/holdfast-mcp/holdfast/pool"
)

const (
	openTopic  = "cluster.open"
	frameTopic = "cluster.frame"

	// settlePause is the wait before asking again who has a claim that is changing hands.
	settlePause = 50 * time.Millisecond
)

var (
	errStopped   = errors.New("this replica is stopping")
	errUnsettled = errors.New("the connection's home is not ready")
)

// A Node is one replica's part in placing connections.
type Node struct {
	store  *store.Store
	claims *store.Table // a placement's key -> the replica that is its home
	gate   gate

	ctx     context.Context //nolint:containedctx // ends with Run, and the node's goroutines with it
	stop    context.CancelCauseFunc
	running sync.WaitGroup

	mu      sync.Mutex // guards the maps and each home, and orders spawn before Run's wait
	homes   map[string]*home
	tunnels map[tunnelID]*tunnel
}

// New returns a node, which serves no other replica until it runs.
func New(s *store.Store) *Node {
	n := &Node{
		store:   s,
		claims:  s.Table("cluster.claims", store.TableOptions{}),
		gate:    gate{closed: make(chan struct{})},
		homes:   map[string]*home{},
		tunnels: map[tunnelID]*tunnel{},
	}
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	return n
}

// Run serves other replicas from the servers of root until ctx ends. Then it
// breaks every tunnel and gives up every claim, so it must outlast the pool.
func (n *Node) Run(ctx context.Context, root *pool.View) error {
	defer n.store.Handle(frameTopic, n.receive)()
	defer n.store.Handle(openTopic, func(request []byte) []byte { return n.accept(request, root) })()
	for wait.Sleep(ctx, sweepEvery) {
		n.sweep(ctx)
	}
	n.mu.Lock()
	n.stop(errStopped)
	n.mu.Unlock()
	n.running.Wait()
	return nil
}

// Drain waits, until ctx ends, for the calls that other replicas have sent here,
// and then sends those replicas away. Call it once, before the pool stops.
func (n *Node) Drain(ctx context.Context) { n.gate.drain(ctx) }

// spawn runs f on a goroutine that Run waits for, or here if Run has ended.
func (n *Node) spawn(f func()) {
	n.mu.Lock()
	stopped := n.ctx.Err() != nil
	if !stopped {
		n.running.Go(f)
	}
	n.mu.Unlock()
	if stopped {
		f()
	}
}

// Connect connects to a placement's server if this replica is or can become its
// home, and otherwise to the home. It has the form of [pool.Options.Connect].
func (n *Node) Connect(ctx context.Context, p pool.Placement, config client.Config) (*client.Conn, error) {
	if p.Share == pool.ShareAll {
		return client.Connect(ctx, config)
	}
	if config.URL != "" && p.Era == client.StatelessEra {
		conn, err := client.Connect(ctx, config)
		if err != nil || conn.Server().Era == client.StatelessEra {
			return conn, err
		}
		conn.Close() // it has sessions after all
		p.Era, config.Prefer = client.SessionEra, client.SessionEra
	}
	for {
		conn, err := n.place(ctx, p, config)
		if !errors.Is(err, errUnsettled) {
			return conn, err
		}
		if !wait.Sleep(ctx, settlePause) {
			return nil, fmt.Errorf("%w: %w", errUnsettled, context.Cause(ctx))
		}
	}
}

// place is one attempt at Connect.
func (n *Node) place(ctx context.Context, p pool.Placement, config client.Config) (*client.Conn, error) {
	h, founded := n.enter(p)
	if h == nil {
		return nil, errUnsettled
	}
	if founded {
		if tunnel, err := n.claim(ctx, h); err != nil || tunnel != nil {
			n.leave(h)
			if err != nil {
				return nil, err
			}
			return forward(ctx, config, tunnel)
		}
	}
	return n.host(ctx, h, config)
}
