package gateway

import (
	"context"
	"sync"

	"github.com/holdfast-mcp/holdfast/internal/store"
)

const disabledTopic = "disabled"

// disabled is the set of servers that a person has switched off, as the pool was last told.
type disabled struct {
	mu    sync.Mutex // held while the set is read from the store, so that an older reading never wins
	names map[string]bool
}

func (g *Gateway) disabledTable() *store.Table {
	return g.store.Table("disabled", store.TableOptions{Synced: true})
}

// SetDisabled switches a server off or on, on every replica and across restarts.
func (g *Gateway) SetDisabled(ctx context.Context, server string, off bool) (err error) {
	if off {
		err = g.disabledTable().Put(ctx, server, []byte("{}"), 0)
	} else {
		err = g.disabledTable().Delete(ctx, server, 0)
	}
	if err != nil {
		return err
	}
	g.store.Broadcast(disabledTopic, nil)
	return g.loadDisabled(ctx)
}

// Disabled reports whether [Gateway.SetDisabled] has switched a server off.
func (g *Gateway) Disabled(server string) bool {
	g.disabled.mu.Lock()
	defer g.disabled.mu.Unlock()
	return g.disabled.names[server]
}

func (g *Gateway) hearDisabled([]byte) {
	_ = g.loadDisabled(g.stopping) // the sweep tries again
}

func (g *Gateway) loadDisabled(ctx context.Context) error {
	g.disabled.mu.Lock()
	defer g.disabled.mu.Unlock()
	names := map[string]bool{}
	for row, err := range g.disabledTable().All(ctx) {
		if err != nil {
			return err
		}
		names[row.Key] = true
	}
	for name := range g.disabled.names {
		if !names[name] {
			g.pool.SetDisabled(name, false)
		}
	}
	for name := range names {
		if !g.disabled.names[name] {
			g.pool.SetDisabled(name, true)
		}
	}
	g.disabled.names = names
	return nil
}
