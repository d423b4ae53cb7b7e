package daemon

import (
	"context"
	"errors"
	"net/http"

	"github.com/holdfast-mcp/holdfast/gateway"
	"github.com/holdfast-mcp/holdfast/internal/api"
	"github.com/holdfast-mcp/holdfast/internal/shim"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// serveStream serves a shim or a command for as long as it stays.
func (d *daemon) serveStream(w http.ResponseWriter, r *http.Request) {
	request, err := api.ReadAttachment(r)
	if err != nil {
		api.Answer(w, nil, err)
		return
	}
	// A shim tries again by itself, and starts the newer program. A command would just fail.
	if d.background() && !request.Borrow && d.program.replaced() && !d.busy() {
		d.Logger.Info("stopping", "reason", "upgraded")
		d.stop()
		api.Answer(w, nil, errors.New("the daemon is making way for a newer one"))
		return
	}
	ctx, hangUp := context.WithCancel(r.Context())
	defer hangUp()
	a, err := d.attach(request, hangUp)
	if err != nil {
		api.Answer(w, nil, err)
		return
	}
	defer d.detach(a)

	stream, err := api.AcceptStream(w)
	if err != nil {
		return
	}
	defer stream.Close()
	// One write to a socket is never mixed with another, so this cannot tear a line of the gateway's.
	defer context.AfterFunc(d.stopping, func() {
		_, _ = stream.Write(wire.AppendLine(nil, wire.NewNotification(shim.Stopping, nil)))
	})()
	if err := d.gateway.ServeStream(ctx, stream, gateway.Stream{Principal: gateway.Local, View: a.view, Only: a.Name}); err != nil {
		d.Logger.Debug("a stream ended", "error", err)
	}
}
