package gateway

import (
	"context"
	"strings"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/pool"
)

const restartTopic = "restart"

// connect makes the pool's connections. Among replicas, those to a configured
// server are placed by the cluster; a shim's own servers stay where it is.
func (g *Gateway) connect(ctx context.Context, p pool.Placement, config client.Config) (*client.Conn, error) {
	if g.store.Clustered() && p.Owner == "" && g.root.Server(p.Server) != nil {
		return g.node.Connect(ctx, p, config)
	}
	return client.Connect(ctx, config)
}

// serveReplicas answers the other replicas until ctx ends.
func (g *Gateway) serveReplicas(ctx context.Context) error {
	if !g.store.Clustered() {
		return nil
	}
	defer g.store.Listen(restartTopic, g.hearRestart)()
	return g.node.Run(ctx, g.root)
}

// drainReplicas lets the calls that other replicas have forwarded finish. They
// go on arriving until now, so even past the deadline the quick ones get a moment.
func (g *Gateway) drainReplicas(deadline time.Time) {
	ctx, cancel := context.WithTimeout(context.Background(), max(time.Until(deadline), time.Second))
	defer cancel()
	g.node.Drain(ctx)
}

// Restart replaces a server's connections on every replica, and waits for this one's.
func (g *Gateway) Restart(ctx context.Context, server string) error {
	if g.store.Clustered() {
		g.store.Broadcast(restartTopic, []byte(g.store.Replica()+" "+server))
	}
	return g.pool.Restart(ctx, server)
}

func (g *Gateway) hearRestart(news []byte) {
	if from, server, _ := strings.Cut(string(news), " "); from != g.store.Replica() {
		g.background(func(ctx context.Context) { _ = g.pool.Restart(ctx, server) }) // a failure shows in the status
	}
}
