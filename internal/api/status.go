package api

import (
	"context"
	"iter"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mcp/holdfast/gateway"
	"github.com/holdfast-mcp/holdfast/internal/process"
	"github.com/holdfast-mcp/holdfast/pool"
)

// Status is what a gateway is doing.
type Status struct {
	Gateway Process `json:"gateway"`
	Caller  Caller  `json:"caller,omitzero"`
	// Servers has an entry for each connection, or for a server that has none, sorted by name.
	Servers []Server `json:"servers"`
}

// Process describes the gateway's process. Only admins see more than its version.
type Process struct {
	Version string    `json:"version"`
	PID     int       `json:"pid,omitzero"`
	Started time.Time `json:"started,omitzero"`
	URL     string    `json:"url,omitzero"` // empty for a background daemon
	Config  string    `json:"config,omitzero"`
	// ConfigError says why the file is not the config in use.
	ConfigError string `json:"configError,omitzero"`
}

// Caller is the principal that asked.
type Caller struct {
	Name     string `json:"name"`
	Admin    bool   `json:"admin"`
	Approves bool   `json:"approves"`
}

// Server is the status of one connection.
type Server struct {
	pool.Status
	Memory uint64 `json:"memoryBytes,omitzero"` // of its whole process group
}

// Names returns each server's name once.
func (s Status) Names() []string {
	var names []string
	for _, server := range s.Servers {
		names = append(names, server.Name)
	}
	return slices.Compact(names)
}

// Status returns what the gateway is doing.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return c.fetch[Status](ctx, http.MethodGet, "/api/status", nil)
}

func (h *handler) status(r *http.Request) (any, error) {
	p, rows := caller(r), h.daemon.Servers()
	status := Status{Gateway: h.daemon.Describe(), Caller: Caller{p.Name, p.Admin, p.Approves}}
	if !p.Admin {
		status.Gateway, rows = Process{Version: status.Gateway.Version}, h.rowsOf(p, rows)
	}
	for _, row := range rows {
		server := Server{Status: row}
		if row.PID != 0 {
			server.Memory = process.Memory(row.PID)
		}
		status.Servers = append(status.Servers, server)
	}
	return status, nil
}

// rowsOf returns a principal's own connections. Of any other server that it may
// reach it learns only the state, and nothing of who else uses it.
func (h *handler) rowsOf(p *gateway.Principal, all []pool.Status) (rows []pool.Status) {
	for _, server := range h.gateway.Root().Servers() {
		if !p.MayReach(server.Name) {
			continue
		}
		before := len(rows)
		bare := pool.Status{Name: server.Name, State: pool.StateIdle, Share: server.Share.String()}
		first, _ := slices.BinarySearchFunc(all, server.Name, func(s pool.Status, name string) int { return strings.Compare(s.Name, name) })
		for _, row := range all[first:] {
			if row.Name != server.Name {
				break
			}
			bare.Transport = row.Transport
			if row.Principal == p.Name {
				row.DifferingEnv = nil
				rows = append(rows, row)
			} else if row.Principal == "" && row.Owner == "" || row.State == pool.StateDisabled {
				bare.State = row.State
			}
		}
		if len(rows) == before {
			rows = append(rows, bare)
		}
	}
	return rows
}

// Events yields each change in a connection's supervision, from the return of this call on.
func (c *Client) Events(ctx context.Context) (iter.Seq2[pool.Event, error], error) {
	return c.feed[pool.Event](ctx, "/api/events")
}

func (h *handler) events(w http.ResponseWriter, r *http.Request) {
	p, events := caller(r), h.gateway.Pool().Watch(r.Context())
	serveFeed(w, func(yield func(pool.Event) bool) {
		for event := range events {
			visible := p.Admin || event.Principal == p.Name
			if !visible && event.Principal == "" && p.MayReach(event.Server) && h.gateway.Root().Server(event.Server) != nil {
				visible, event.Error = true, "" // a shared server's stderr may tell of others' calls
			}
			if visible && !yield(event) {
				return
			}
		}
	})
}

// Logs yields a server's latest lines, and with follow those that come after.
func (c *Client) Logs(ctx context.Context, server string, follow bool) (iter.Seq2[pool.LogLine, error], error) {
	path := serverPath(server, "logs")
	if follow {
		path += "?follow"
	}
	return c.feed[pool.LogLine](ctx, path)
}

func (h *handler) logs(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	_, err := h.server(r)
	for range h.gateway.Pool().Logs(r.Context(), name, false) {
		err = nil // the lines of a wrapped server outlast its client
		break
	}
	if err != nil {
		Answer(w, nil, err)
		return
	}
	serveFeed(w, h.gateway.Pool().Logs(r.Context(), name, r.URL.Query().Has("follow")))
}
