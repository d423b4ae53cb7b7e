package api

import (
	"context"
	"net/http"

	"github.com/holdfast-mcp/holdfast/internal/survivor"
	"github.com/holdfast-mcp/holdfast/pool"
)

// CheckPath is where the daemon's socket checks the servers of an [Attachment].
const CheckPath = "/check"

// A Checkup is what came of starting each server.
type Checkup struct {
	Servers   []Finding           `json:"servers"`
	Survivors []survivor.Survivor `json:"survivors"`
	// Problems are those of the config file and of the folder's own.
	Problems []string `json:"problems"`
	Warnings []string `json:"warnings"`
}

// A Finding is how one server fared.
type Finding struct {
	Name  string     `json:"name"`
	State pool.State `json:"state"`
	Tools int        `json:"tools"`
	Took  int64      `json:"tookMs"`
	Error string     `json:"error,omitzero"`
	Fix   string     `json:"fix,omitzero"`
}

// Check starts each configured server as the gateway's HTTP clients would.
func (c *Client) Check(ctx context.Context) (Checkup, error) {
	return c.fetch[Checkup](ctx, http.MethodPost, "/api/check", nil)
}

// CheckAttached starts each server as a shim with that attachment would.
func (c *Client) CheckAttached(ctx context.Context, a Attachment) (Checkup, error) {
	return decode[Checkup](c.attach(ctx, CheckPath, a))
}

func (h *handler) check(r *http.Request) (any, error) {
	return h.daemon.Check(r.Context()), nil
}
