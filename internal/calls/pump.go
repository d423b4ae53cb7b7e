package calls

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// launch counts an attempt, and starts it once the count is stored: whoever
// takes the call over must know that it may have run. It needs mu.
func (o *owner) launch(order Launch) {
	order.Spec, order.Attempt = o.spec, o.now.Attempts
	repeat := o.now.Attempts > 0
	if order.ServerTask == "" && order.Resume == nil {
		o.now.Attempts++
	}
	o.whenSaved(func() {
		o.mu.Lock()
		active := o.active()
		o.mu.Unlock()
		if active {
			o.start(o.book.options.Launch(order), client.Event{}, repeat)
		}
	})
}

// start pumps a runner into the log, beginning with first. For a repeat, an
// earlier runner may have reached the server.
func (o *owner) start(runner Runner, first client.Event, repeat bool) {
	o.mu.Lock()
	active, s := o.active(), o.now
	if active {
		ctx, stop := context.WithCancel(o.book.ctx)
		o.runner, o.stopPump = runner, stop
		o.book.spawn(func() { o.pump(ctx, runner, first, repeat) })
	}
	o.mu.Unlock()
	if s.Ended() {
		runner.Cancel("the call has ended")
	} else if !active {
		release(runner, s.ServerTask)
	}
}

// detach stops the pump and returns its runner, if there is one. It needs mu.
func (o *owner) detach() Runner {
	runner := o.runner
	if runner != nil {
		o.stopPump()
		o.runner, o.stopPump = nil, nil
	}
	return runner
}

// release stops a runner whose call goes on elsewhere.
func release(runner Runner, serverTask string) {
	if closer, ok := runner.(interface{ Close() }); ok && serverTask != "" {
		closer.Close()
	} else if runner != nil {
		runner.Cancel("the call has moved to another replica")
	}
}

// countAttempts takes in the repeats that the runner has made by itself, and
// reports whether there were new ones. It needs mu.
func (o *owner) countAttempts() bool {
	counter, ok := o.runner.(interface{ Attempts() int })
	if !ok || o.now.ServerTask != "" || counter.Attempts() <= o.now.Attempts {
		return false
	}
	o.now.Attempts = counter.Attempts()
	return true
}

func (o *owner) pump(ctx context.Context, runner Runner, event client.Event, repeat bool) {
	var err error
	for err == nil {
		o.take(runner, event)
		if err = o.catchUp(ctx); err == nil {
			event, err = runner.Next(ctx)
		}
	}
	if ctx.Err() != nil {
		return // whoever detached the runner has dealt with the call
	}
	if suspension, ok := errors.AsType[*Suspension](err); ok {
		o.suspend(suspension)
		return
	}
	if _, cause := outcomeOf(err); repeat {
		err = unknown(cause)
	}
	o.change(func() {
		o.detach()
		if o.now.IsTask && errors.Is(err, client.ErrTaskCancelled) {
			o.fail(Cancelled, err) // a server's own task keeps its status
		} else {
			o.fail(Replied, err)
		}
	})
}

// catchUp holds the runner back while the store is far behind. It also does so
// until the store has a repeat that the runner is about to make, if another
// replica could take the call over and miscount.
func (o *owner) catchUp(ctx context.Context) error {
	var needed uint64
	o.mu.Lock()
	if o.countAttempts() {
		o.closeQuestions(slices.Collect(maps.Keys(o.now.Questions)), true) // they died with their server
		o.publish()
		needed = o.now.Version
	}
	o.mu.Unlock()
	err := o.await(ctx, func() bool {
		findable := o.saving.position > 0 || o.saving.wanted && o.saving.err == nil
		return o.unshown <= o.book.options.StreamBytes()/2 && (!findable || o.saving.stored.Version >= needed)
	})
	return cmp.Or(err, ctx.Err())
}

// take puts one event in the log.
func (o *owner) take(runner Runner, event client.Event) {
	switch {
	case event.Notification != nil && event.Notification.Method == wire.Cancelled:
		o.withdraw(event.Notification.Body.Text("requestId"))
	case event.Notification != nil:
		o.report(event.Notification)
	case event.Challenge != nil:
		o.ask(runner, event.Challenge)
	case event.Task != nil:
		o.track(event.Task)
	case event.Reply != nil:
		o.change(func() {
			o.detach()
			o.end(Replied, event.Reply)
		})
	}
}

// track records a server's own task, which a later owner can go on following.
func (o *owner) track(task *client.Task) {
	if s := o.summary(); s.ServerTask == task.ID && s.Message == clip(task.StatusMessage) {
		return
	}
	brief := *task // questions and the result arrive as events of their own
	brief.Questions, brief.Result, brief.Error, brief.StatusMessage = nil, nil, nil, clip(task.StatusMessage)
	o.change(func() {
		o.now.ServerTask, o.now.Message = task.ID, brief.StatusMessage
		o.add(Entry{Kind: Tasked, Task: &brief})
	})
}
