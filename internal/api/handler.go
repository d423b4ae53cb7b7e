package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/holdfast-mcp/holdfast/gateway"
	"github.com/holdfast-mcp/holdfast/internal/logins"
	"github.com/holdfast-mcp/holdfast/internal/telemetry"
	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// Daemon is the process around the gateway.
type Daemon interface {
	Describe() Process
	// Servers is the pool's status, and that of servers whose clients have left, sorted by name.
	Servers() []pool.Status
	// Reload applies the config file as it is now, or says why it cannot.
	Reload() error
	// ReloadTrust reads each attached folder's servers again, and whether they are trusted.
	ReloadTrust()
	Check(context.Context) Checkup
	Logins() *logins.Book
	// LoginChanged brings the server's connections, on every replica, in line with a login or logout.
	LoginChanged(logins.Change)
	// Stop begins a graceful shutdown.
	Stop()
}

type handler struct {
	gateway  *gateway.Gateway
	daemon   Daemon
	recorder *telemetry.Recorder
}

// NewHandler serves /api/. It must be behind [gateway.Gateway.Protect].
func NewHandler(g *gateway.Gateway, d Daemon, recorder *telemetry.Recorder) http.Handler {
	h := &handler{gateway: g, daemon: d, recorder: recorder}
	mux := http.NewServeMux()

	// Each principal sees its own part of these.
	mux.Handle("GET /api/status", endpoint(h.status))
	mux.HandleFunc("GET /api/events", h.events)
	mux.Handle("GET /api/calls", endpoint(h.calls))
	mux.Handle("GET /api/approvals", endpoint(h.approvals))
	mux.Handle("POST /api/approvals/{ticket}", endpoint(h.decide))
	mux.Handle("GET /api/tasks", endpoint(h.tasks))
	mux.Handle("GET /api/tasks/{id}", endpoint(h.task))
	mux.Handle("POST /api/tasks/{id}/cancel", endpoint(h.cancelTask))
	mux.Handle("POST /api/servers/{name}/login", endpoint(h.beginLogin))
	mux.Handle("POST /api/servers/{name}/login/finish", endpoint(h.finishLogin))
	mux.Handle("POST /api/servers/{name}/logout", endpoint(h.logout))

	mux.Handle("GET /api/servers/{name}/logs", ForAdmins(http.HandlerFunc(h.logs)))
	mux.Handle("POST /api/servers/{name}/restart", ForAdmins(endpoint(h.restart)))
	mux.Handle("POST /api/servers/{name}/enable", ForAdmins(endpoint(h.enable)))
	mux.Handle("POST /api/servers/{name}/disable", ForAdmins(endpoint(h.disable)))
	mux.Handle("POST /api/check", ForAdmins(endpoint(h.check)))
	mux.Handle("POST /api/reload", ForAdmins(endpoint(h.reload)))
	mux.Handle("POST /api/trust/reload", ForAdmins(endpoint(h.reloadTrust)))
	mux.Handle("POST /api/stop", ForAdmins(http.HandlerFunc(h.stop)))
	// The gateway accepts an Origin whose name is under "hosts", on any port. Here only its own page may act.
	return http.NewCrossOriginProtection().Handler(mux)
}

// An endpoint answers with a value, as JSON. Any error but an [*Error] means 503.
type endpoint func(*http.Request) (any, error)

// done is the answer of an endpoint that has nothing to tell.
var done = struct{}{}

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	value, err := e(r)
	Answer(w, value, err)
}

// Answer writes the error if there is one, and else the value.
func Answer(w http.ResponseWriter, value any, err error) {
	status := http.StatusOK
	if err != nil {
		refused, ok := errors.AsType[*Error](err)
		if !ok {
			refused = &Error{Status: http.StatusServiceUnavailable, Message: err.Error()}
		}
		status, value = refused.Status, refused
	}
	begin(w, "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(wire.Marshal(value)) //nolint:gosec // JSON, which nosniff keeps from being taken for a page
}

func begin(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
}

func errorf(status int, format string, args ...any) *Error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

func caller(r *http.Request) *gateway.Principal { return gateway.PrincipalOf(r.Context()) }

// ForAdmins refuses every other principal. It must be behind [gateway.Gateway.Protect].
func ForAdmins(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !caller(r).Admin {
			Answer(w, nil, errorf(http.StatusForbidden, `only a principal with "admin": true may do that`))
			return
		}
		next.ServeHTTP(w, r)
	})
}
