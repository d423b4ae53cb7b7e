package gateway

import (
	"context"
	"fmt"
	"time"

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

// unlistedJob stands for a call that will not be sent, of a tool that no catalogue vouches for.
func (x *exchange) unlistedJob(server, tool string, params wire.Object) *job {
	j := x.newJob(fmt.Sprintf("%.200s", server), params)
	j.Call.Tool, j.Call.Unlisted, j.Call.Arguments = fmt.Sprintf("%.200s", tool), true, j.spec.Arguments
	_ = x.readAnchor(j) // a malformed one is left out, and the call has failed already
	return j
}

// giveUp ends a call whose server never got as far as listing its tools.
func (x *exchange) giveUp(ctx context.Context, j *job, cause error) {
	x.g.observer.CallStarted(&j.Call)
	if !withdrawn(ctx) {
		x.substitute(j, cause)
		return
	}
	x.g.endedAs(j, Ending{Outcome: "cancelled"})
	x.hangUp()
}

// deny tells the observer of a call that is turned away with the error that it returns.
func (x *exchange) deny(j *job, err error) error {
	x.g.observer.Happened(Incident{Kind: Denied, Count: 1, Call: &j.Call, Reason: err.Error()})
	return err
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

func (g *Gateway) decided(spec calls.Spec, v Verdict) {
	j, err := jobOf(spec)
	if err != nil { // who decided what is worth a record even so
		j = &job{Call: Call{Principal: spec.Principal, Server: spec.Server, Tool: spec.Tool, Started: time.Now()}}
	}
	verdict := "rejected"
	if v.Approve {
		verdict = "approved"
	}
	g.observer.Happened(Incident{Kind: Decided, Detail: verdict, Count: 1, Call: &j.Call, By: v.By, Reason: v.Reason})
}
