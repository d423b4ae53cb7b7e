package gateway

import (
	"github.com/holdfast-mcp/holdfast/internal/calls"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// ended tells the observer of a server's own answer.
func (g *Gateway) ended(j *job, reply *wire.Message) {
	outcome := "ok"
	switch {
	case reply.Kind == wire.Failure:
		outcome = "error"
	case reply.Body.Get("isError").Kind() == 't':
		outcome = "tool_error"
	case string(reply.Body.Get("resultType")) == `"input_required"`:
		outcome = "input_required"
	}
	g.endedAs(j, Ending{Outcome: outcome, Reply: reply})
}

func (g *Gateway) endedAs(j *job, ending Ending) {
	if j.Call.Tool != "" {
		g.observer.CallEnded(&j.Call, ending)
	}
}

func (g *Gateway) storedCallEnded(spec calls.Spec, ending calls.Ending) {
	j, err := jobOf(spec)
	switch {
	case err != nil:
		g.log.Error("a stored call cannot be read", "server", spec.Server, "error", err)
	case ending.Cancelled:
		g.endedAs(j, Ending{Outcome: "cancelled"})
	case ending.Outcome != 0:
		g.endedAs(j, Ending{Outcome: ending.Outcome.String(), Reply: ending.Reply})
	default:
		g.ended(j, ending.Reply)
	}
}

func (g *Gateway) tookOver(spec calls.Spec) {
	if j, err := jobOf(spec); err == nil {
		g.observer.Happened(Incident{Kind: TakenOver, Count: 1, Call: &j.Call})
	}
}

func (g *Gateway) decided(a Approval, v Verdict) {
	verdict := "rejected"
	if v.Approve {
		verdict = "approved"
	}
	g.observer.Happened(Incident{
		Kind: Decided, Detail: verdict, Count: 1, By: v.By, Reason: v.Reason,
		Call: &Call{Principal: a.Principal, Server: a.Server, Tool: a.Tool, Started: a.Created, Arguments: a.Arguments},
	})
}
