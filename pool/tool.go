package pool

import (
	"cmp"
	"context"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// CallTool calls a tool and waits for its result. arguments is anything that encodes as a JSON
// object, or nil. host answers the tool's questions and hears its progress; the zero value does
// neither. If ctx ends first, the call is cancelled.
//
// A tool that ran and failed gives a result with IsError. Use [errors.Is] with [client.ErrNotSent]
// and [client.ErrUnknown] to learn whether a call that got no result may have run.
func (v *View) CallTool(ctx context.Context, server, tool string, arguments any, host client.Host) (*client.ToolResult, error) {
	request, err := client.NewToolCall(tool, arguments)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, &client.OutcomeError{Outcome: client.NotSent, Cause: err}
	}
	limits := client.DefaultLimits()
	limits.Timeout = 0 // the server's CallTimeout takes its place
	request.Owner, request.FollowTask, request.Limits = v.id, true, &limits
	if host.Notify != nil {
		request.Meta = client.Object{{Name: wire.MetaProgressToken, Value: wire.Quote(tool)}}
	}
	if s := v.Server(server); s != nil && s.remote() { // only HTTP needs the tool's definition
		catalog, err := v.Catalog(ctx, server)
		if err != nil {
			return nil, &client.OutcomeError{Outcome: client.NotSent, Cause: err}
		}
		if item := catalog.Tool(tool); item != nil {
			request.HeaderParams = item.HeaderParams
		}
	}
	call := v.Start(server, Request{Request: request})
	defer call.Close()
	reply, err := client.Drive(ctx, call, host)
	if err != nil {
		return nil, err
	}
	return client.ParseToolResult(reply)
}
