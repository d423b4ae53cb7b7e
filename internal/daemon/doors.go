package daemon

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-mcp/holdfast/gateway"
	"github.com/holdfast-mcp/holdfast/internal/api"
	"github.com/holdfast-mcp/holdfast/internal/auth"
	"github.com/holdfast-mcp/holdfast/internal/dashboard"
)

const (
	// readTimeout covers the headers and a small body. The gateway gives a large one more.
	readTimeout = 30 * time.Second
	idleTimeout = 5 * time.Minute
	// closeTimeout is how long the last answers get to reach slow readers.
	closeTimeout = 2 * time.Second
)

// doors are the daemon's HTTP servers: on the socket, and perhaps on TCP.
type doors struct {
	servers []*http.Server
	serving errgroup.Group
	endAPI  context.CancelFunc // ends the requests under /api/ that would go on for ever
	usage   *usage
}

func (d *daemon) openDoors(socket, port net.Listener) *doors {
	open, endAPI := context.WithCancel(context.Background())
	doors := &doors{endAPI: endAPI, usage: d.usage}
	serve := func(base context.Context, listener net.Listener, handler http.Handler) {
		server := &http.Server{
			Handler:     handler,
			BaseContext: func(net.Listener) context.Context { return base },
			ReadTimeout: readTimeout,
			ConnState:   d.traffic.stir,
			IdleTimeout: idleTimeout,
			ErrorLog:    slog.NewLogLogger(d.Logger.Handler(), slog.LevelDebug),
		}
		doors.servers = append(doors.servers, server)
		doors.serving.Go(func() error {
			err := server.Serve(listener)
			if errors.Is(err, http.ErrServerClosed) || errors.Is(err, net.ErrClosed) {
				return nil
			}
			d.stop()
			return err
		})
	}

	local := d.routes(open)
	// These run programs of the caller's choosing, so they are never on TCP.
	local.Handle("POST "+api.StreamPath, endingWith(open, http.HandlerFunc(d.serveStream)))
	local.HandleFunc("POST "+api.CheckPath, d.serveCheck)
	local.Handle(api.GroupsPath, endingWith(open, api.NewGroupsHandler(d)))
	// Profiles show the whole process, so they are its owner's alone.
	local.HandleFunc("GET /debug/pprof/", pprof.Index)
	local.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	serve(gateway.WithPrincipal(context.Background(), gateway.Local), socket, d.usage.track(local))
	if port != nil {
		serve(context.Background(), port, d.shortcut(d.routes(open)))
	}
	return doors
}

// routes are those that the socket and TCP have in common.
func (d *daemon) routes(open context.Context) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("/", d.gateway)
	mux.Handle("/api/", endingWith(open, d.gateway.Protect(api.NewHandler(d.gateway, d, d.recorder))))
	mux.Handle("GET /metrics", d.gateway.Protect(api.ForAdmins(d.recorder.Metrics(d.gateway))))
	mux.HandleFunc("GET "+dashboard.Path, d.servePage)
	if d.auth != nil {
		mux.HandleFunc(auth.MetadataPath, d.auth.ServeMetadata)
		mux.HandleFunc(auth.MetadataPath+"/", d.auth.ServeMetadata)
	}
	return mux
}

// servePage needs no token, since the page holds no data and is what asks for one.
func (d *daemon) servePage(w http.ResponseWriter, r *http.Request) {
	if err := d.gateway.CheckOrigin(r); err != nil {
		api.Answer(w, nil, &api.Error{Status: http.StatusForbidden, Message: err.Error()})
		return
	}
	dashboard.ServePage(w, r)
}

// shortcut spares the busiest path the cost of routing.
func (d *daemon) shortcut(rest http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/mcp" {
			d.gateway.ServeHTTP(w, r)
		} else {
			rest.ServeHTTP(w, r)
		}
	})
}

// endingWith ends each request's context when ctx ends.
func endingWith(ctx context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		next.ServeHTTP(w, r.WithContext(request))
	})
}

// close follows the gateway's own shutdown, which has answered every call.
func (d *doors) close() error {
	d.endAPI()
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	for _, server := range d.servers {
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}
	d.usage.awaitQuiet(ctx, 0) // Shutdown knows nothing of the streams
	return d.serving.Wait()
}
