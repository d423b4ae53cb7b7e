package cli

import (
	"context"
	"errors"
	"io"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/api"
	"github.com/holdfast-mcp/holdfast/internal/calls"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// dialServer connects to one server as an MCP client. On this machine it is a client
// like any shim, so the server gets this terminal's folder and environment.
func (a *app) dialServer(ctx context.Context, gateway *api.Client, server string) (*client.Conn, error) {
	config := gateway.MCP(server)
	if a.url == "" {
		attachment, err := here()
		if err != nil {
			return nil, err
		}
		attachment.Name, attachment.Borrow = server, true
		if config, err = attach(ctx, gateway, attachment); err != nil {
			return nil, err
		}
	}
	config.Prefer, config.Capabilities = client.SessionEra, wire.Raw(api.TerminalCapabilities)
	return client.Connect(ctx, config)
}

// attach opens a stream to the daemon for a client to connect over. Dialling
// beforehand keeps a refusal in the daemon's own words.
func attach(ctx context.Context, gateway *api.Client, attachment api.Attachment) (client.Config, error) {
	stream, err := gateway.Stream(ctx, attachment)
	return client.Config{Dial: func(context.Context) (io.ReadWriteCloser, error) { return stream, nil }}, err
}

// toolsOn lists a connection's tools, and words a failure for a person.
func toolsOn(ctx context.Context, conn *client.Conn) ([]wire.Object, error) {
	listing, err := conn.List(ctx, "tools/list", "tools")
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == wire.CodeNotSent {
		return nil, errors.New(calls.Cause(refusal.Message))
	}
	if err != nil {
		return nil, err
	}
	return listing.Items, nil
}
