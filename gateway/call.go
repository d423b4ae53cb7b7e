package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/calls"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const longestKey = 1024

var errReissued = &client.OutcomeError{
	Outcome: client.Unknown,
	Cause:   errors.New("the same call was cut off moments ago, after it had been sent, so it was not sent again"),
}

func (x *exchange) callTool(ctx context.Context) error {
	// The experimental tasks of 2025-11-25 are not advertised, so a request for one is ignored, as it has to be.
	params := x.request.Body.Without("task")
	name := params.Text("name")
	switch {
	case name == "search_tools" && x.searching():
		return x.searchTools(ctx)
	case name == "call_tool" && x.searching():
		params = unwrapCall(params)
		name = params.Text("name")
	}
	r, found := x.route(ctx, name, toolList)
	if !found || !x.principal.MayUse(r.server, r.name) {
		return x.deny(x.unlistedJob(x.peer.only, name, params), invalidParams("Unknown tool: %.200s", name))
	}
	if r.err != nil {
		x.giveUp(ctx, x.unlistedJob(r.server, r.name, params), r.err)
		return nil
	}
	tool := r.catalog.Tool(r.name)

	j := x.newJob(r.server, r.rename(params, name))
	j.spec.Tool, j.Call.Tool, j.Call.Arguments, j.HeaderParams = r.name, r.name, j.spec.Arguments, tool.HeaderParams
	j.spec.Idempotent, j.spec.NeedsApproval = tool.Idempotent, tool.NeedsApproval
	for _, read := range []func(*exchange, *job) error{(*exchange).readAnchor, (*exchange).checkHeaderParams, (*exchange).readKey} {
		if err := read(x, j); err != nil {
			return x.deny(j, err)
		}
	}
	if continued, err := x.continueRound(ctx, j, r.catalog); continued {
		return err
	}

	x.g.observer.CallStarted(&j.Call)
	if x.peer.stateless() && j.spec.Key == "" && !tool.Idempotent && !tool.ReadOnlyHint && x.g.book.WasCut(j.spec) {
		x.substitute(j, errReissued)
		return nil
	}
	return x.forward(ctx, j)
}

func (x *exchange) checkHeaderParams(j *job) error {
	if len(j.HeaderParams) == 0 || x.http == nil || !x.peer.stateless() || x.searching() {
		return nil
	}
	arguments := j.Params.Object("arguments")
	for _, param := range j.HeaderParams {
		if !param.Matches(x.http.Header, arguments) {
			return headerMismatch(param.Header)
		}
	}
	return nil
}

func (x *exchange) readKey(j *job) error {
	key := x.request.Meta.Get(wire.MetaIdempotencyKey)
	if j.spec.Key = wire.Unquote(key); key != nil && (j.spec.Key == "" || len(j.spec.Key) > longestKey) {
		return invalidParams("Invalid params: %s must be a string of 1 to %d bytes", wire.MetaIdempotencyKey, longestKey)
	}
	return nil
}

// relay forwards a request that is not a tool call.
func (x *exchange) relay(ctx context.Context, to stock, params wire.Object) error {
	j := x.newJob(to.server, params)
	j.spec.Idempotent = x.request.Method == "resources/read" || x.request.Method == "prompts/get"
	if continued, err := x.continueRound(ctx, j, to.catalog); continued {
		return err
	}
	return x.forward(ctx, j)
}

// forward sends a job. Durability is paid for late: only a call that needs it first, or turns out slow, goes into the book.
func (x *exchange) forward(ctx context.Context, j *job) error {
	if err := x.g.admit(x.peer.meter, j.Call.Started); err != nil {
		x.substitute(j, err)
		return nil
	}
	if x.askForLogs(ctx, j); ctx.Err() != nil { // it was given up while it waited for its route
		x.g.endedAs(j, Ending{Outcome: "cancelled"})
		x.hangUp()
		return nil
	}
	if j.spec.Key != "" || j.spec.NeedsApproval {
		call, err := x.g.book.Begin(context.WithoutCancel(ctx), j.stored())
		if err != nil {
			x.substitute(j, err)
			return nil
		}
		return x.follow(ctx, call, j.Call.Started)
	}
	if call := x.tryQuickly(ctx, j); call != nil {
		return x.follow(ctx, call, j.Call.Started)
	}
	return nil
}

// substitute answers a job in its server's place.
func (x *exchange) substitute(j *job, err error) {
	m := calls.Substitute(j.spec.Method, err)
	x.g.endedAs(j, Ending{Outcome: outcomeOf(err).String(), Reply: m})
	x.reply("", m)
}

func suspended(err error) bool {
	_, ok := errors.AsType[*calls.Suspension](err)
	return ok
}

func outcomeOf(err error) client.Outcome {
	if errors.Is(err, client.ErrNotSent) {
		return client.NotSent
	}
	return client.Unknown
}

// resumable reports whether the client could come back for a stream.
func (x *exchange) resumable() bool { return x.peer.session != nil && x.peer.session.stored }

// follow shows a call to its client, from its beginning, in the way of the client's era.
func (x *exchange) follow(ctx context.Context, call *calls.Call, started time.Time) error {
	if x.peer.stateless() {
		return x.followRound(ctx, call, 0, started)
	}
	from := cursor{call: call.ID()}
	if call.Spec().Key != "" {
		from.requestID, from.progressToken = x.request.ID, x.request.Meta.Get(wire.MetaProgressToken)
	}
	return x.followStream(ctx, call, from)
}

// abandon decides what becomes of a call whose follower has stopped, and returns what that follower is to be told.
func (x *exchange) abandon(ctx context.Context, call *calls.Call, err error) error {
	if ctx.Err() == nil {
		return calls.LostTrack(call.Spec(), err)
	}
	cause, spec := context.Cause(ctx), call.Spec()
	cut := x.peer.stateless() && !errors.Is(cause, errCancelled) && !errors.Is(cause, errLeft)
	if errors.Is(cause, errCancelled) || spec.Key == "" && (cut || errors.Is(cause, errLeft)) {
		ctx := context.WithoutCancel(ctx)
		if state, _ := call.State(ctx); cut && spec.Tool != "" && state.Ticket == "" {
			x.g.book.MarkCut(spec)
		}
		if err := call.Cancel(ctx, cause.Error()); err != nil {
			x.g.log.Warn("a call could not be cancelled", "server", spec.Server, "error", err)
		}
	}
	x.hangUp()
	return nil
}
