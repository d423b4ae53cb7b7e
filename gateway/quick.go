package gateway

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/calls"
)

// quickAnswer is how long a call may take and still go back as plain JSON, without touching the store.
const quickAnswer = 250 * time.Millisecond

// tryQuickly either sees a job through, or returns it as a call in the book.
func (x *exchange) tryQuickly(ctx context.Context, j *job) *calls.Call {
	x.g.quick.Add(1)
	defer x.g.quick.Add(-1)
	wait, stop := x.quickWait(ctx, j)
	defer stop()
	run := x.g.start(x.peer, j, &calls.Launch{})
	x.setRunning(ctx, run)
	event, err := run.Next(wait)
	x.setRunning(ctx, nil)

	switch {
	case withdrawn(ctx):
		run.Cancel(context.Cause(ctx).Error())
		x.g.endedAs(j, Ending{Outcome: "cancelled"})
		x.hangUp()
	case event.Reply != nil:
		x.g.ended(j, event.Reply)
		x.reply("", event.Reply)
		event.Reply.Release()
		x.spent = true
	case event.Challenge != nil && x.peer.stateless() && passesThrough(event.Challenge):
		run.Close() // the server keeps its own rounds
		x.g.ended(j, event.Challenge.Result)
		x.reply("", event.Challenge.Result)
	case err != nil && !interrupted(wait, err) && !suspended(err):
		x.substitute(j, err)
	default:
		return x.g.book.Adopt(j.stored(), run, event, x.resumable())
	}
	return nil
}

// quickWait returns the context of the wait for a quick answer. Only a stateless
// client's must end with its connection, since hanging up is how that one cancels.
func (x *exchange) quickWait(ctx context.Context, j *job) (context.Context, context.CancelFunc) {
	if !x.peer.stateless() {
		return x.g.alarms.after(j.Call.Started), func() {}
	}
	patience := quickAnswer
	if j.FollowTask {
		patience = min(patience, x.g.config.Load().TaskAfter)
	}
	return context.WithTimeout(ctx, patience)
}

// alarms gives the calls that start at about the same time one deadline, since a timer each is a large part of what a call costs.
type alarms struct{ latest atomic.Pointer[alarm] }

type alarm struct {
	rung        context.Context //nolint:containedctx // it is the alarm
	sharedUntil time.Time
}

// after returns a context that ends about quickAnswer after start.
func (a *alarms) after(start time.Time) context.Context {
	latest := a.latest.Load()
	if latest == nil || start.After(latest.sharedUntil) {
		rung, ring := context.WithCancel(context.Background())
		time.AfterFunc(quickAnswer, ring)
		latest = &alarm{rung, start.Add(quickAnswer / 10)}
		a.latest.Store(latest)
	}
	return latest.rung
}
