package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/holdfast-mcp/holdfast/pool"
)

// NoServer refuses a name that no server has.
func NoServer(name string) *Error {
	return errorf(http.StatusNotFound, "there is no server called %.100q; `holdfast status` lists those there are", name)
}

// server returns the name in the request's path, if a server has it. A new daemon
// knows a wrapped server only once its client opens, or as a disabled name.
func (h *handler) server(r *http.Request) (string, error) {
	name := r.PathValue("name")
	if !h.gateway.Disabled(name) && !slices.ContainsFunc(h.daemon.Servers(), func(s pool.Status) bool { return s.Name == name }) {
		return "", NoServer(name)
	}
	return name, nil
}

func serverPath(server, action string) string {
	return "/api/servers/" + url.PathEscape(server) + "/" + action
}

// Restart replaces a server's connections, and returns once that has worked or failed.
func (c *Client) Restart(ctx context.Context, server string) error {
	return c.post(ctx, serverPath(server, "restart"))
}

func (h *handler) restart(r *http.Request) (any, error) {
	name, err := h.server(r)
	if err != nil {
		return nil, err
	}
	if err := h.gateway.Restart(r.Context(), name); !errors.Is(err, pool.ErrUnknownServer) { // its client has left
		return done, err
	}
	return done, nil
}

// Enable undoes [Client.Disable].
func (c *Client) Enable(ctx context.Context, server string) error {
	return c.post(ctx, serverPath(server, "enable"))
}

func (h *handler) enable(r *http.Request) (any, error) {
	name, err := h.server(r)
	if err != nil {
		return nil, err
	}
	if server := h.gateway.Root().Server(name); server != nil && server.Disabled {
		return nil, errorf(http.StatusConflict, `%s is disabled by its entry in the config; take "disabled" out there`, name)
	}
	return done, h.gateway.SetDisabled(r.Context(), name, false)
}

// Disable stops a server, and keeps it from starting, across restarts and replicas.
func (c *Client) Disable(ctx context.Context, server string) error {
	return c.post(ctx, serverPath(server, "disable"))
}

func (h *handler) disable(r *http.Request) (any, error) {
	name, err := h.server(r)
	if err != nil {
		return nil, err
	}
	return done, h.gateway.SetDisabled(r.Context(), name, true)
}

// Reload returns once the config file, as it is now, is in use.
func (c *Client) Reload(ctx context.Context) error { return c.post(ctx, "/api/reload") }

func (h *handler) reload(*http.Request) (any, error) {
	if err := h.daemon.Reload(); err != nil {
		return nil, errorf(http.StatusConflict, "%v", err)
	}
	return done, nil
}

// ReloadTrust returns once the trust that is recorded now is in force.
func (c *Client) ReloadTrust(ctx context.Context) error { return c.post(ctx, "/api/trust/reload") }

func (h *handler) reloadTrust(*http.Request) (any, error) {
	h.daemon.ReloadTrust()
	return done, nil
}

// Stop shuts the gateway down, and returns once its calls and servers have ended.
func (c *Client) Stop(ctx context.Context) error {
	body, err := c.open(ctx, http.MethodPost, "/api/stop", nil)
	if err != nil {
		return err
	}
	defer body.Close()
	_, _ = io.Copy(io.Discard, body) // a connection that breaks tells the same
	return ctx.Err()
}

// stop keeps its answer open for as long as the shutdown takes.
func (h *handler) stop(w http.ResponseWriter, r *http.Request) {
	w.WriteHeader(http.StatusAccepted)
	_ = http.NewResponseController(w).Flush()
	h.daemon.Stop()
	<-r.Context().Done()
}
