package gateway

import (
	"cmp"
	"context"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// logLevel is the least severe level that the client wants, or "" for no logs.
// A session that has set none gets whatever its servers send.
func (x *exchange) logLevel() string {
	if s := x.peer.session; s != nil {
		return cmp.Or(s.settings.Load().LogLevel, "debug")
	}
	return x.request.Meta.Text(wire.MetaLogLevel)
}

func (x *exchange) setLogLevel(ctx context.Context) error {
	level := x.request.Body.Text("level")
	if wire.Severity(level) < 0 {
		return invalidParams("Invalid params: %.50q is not a log level", level)
	}
	if err := x.peer.session.change(ctx, func(to *settings) { to.LogLevel = level }); err != nil {
		return err
	}
	_ = x.peer.view.SetLogLevel(ctx, level) // a server that is down gets it when it starts
	return x.acknowledge(ctx)
}

// askForLogs sets a level for a stateless client, since an older server may log nothing until it has one.
// The client's requests may each want another, so it is the lowest, and adapt filters.
func (x *exchange) askForLogs(ctx context.Context, j *job) {
	if j.LogLevel != "" && x.peer.stateless() {
		x.peer.logging.Do(func() { _ = x.peer.view.SetLogLevel(ctx, "debug") })
	}
}
