package client

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wait"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

var errFeedEnded = errors.New("the server ended the subscription")

// A taskFeed is one subscription of a [Watch].
type taskFeed struct {
	op           *Operation  // nil once the server is known to push nothing
	forget       func() bool // undoes the cancelling of op by the watch's Close
	opened       time.Time
	acknowledged bool
}

// subscribe opens a subscription unless one is opening, and waits for its
// acknowledgement. After that, every task is due to be read.
func (w *Watch) subscribe(ctx context.Context) error {
	if w.feed == nil {
		w.feed = w.openFeed()
	}
	pushed, err := w.feed.acknowledgement(ctx)
	if err != nil {
		return err
	}
	for _, t := range w.tasks {
		t.pushed, t.fresh = slices.Contains(pushed, t.id), false
		if !t.pushed && w.options.RequirePush {
			return ErrNotAcknowledged
		}
	}
	if len(pushed) == 0 {
		w.feed.hangUp()
	}
	w.feed.acknowledged = true
	return nil
}

func (w *Watch) openFeed() *taskFeed {
	var ids []string
	for _, t := range w.tasks {
		ids = append(ids, t.id)
	}
	filter := member("taskIds", wire.Marshal(ids))
	op := w.conn.Start(watchRequest(w.conn, methodListen, member("notifications", filter.Raw())))
	return &taskFeed{op: op, opened: time.Now(), forget: context.AfterFunc(w.open, func() { op.Cancel("the watch has ended") })}
}

func (w *Watch) unsubscribe() {
	if w.feed != nil {
		w.feed.hangUp()
		w.feed = nil
	}
}

func (f *taskFeed) hangUp() {
	if f.op != nil {
		f.forget()
		f.op.Cancel("the watch has ended")
		f.op = nil
	}
}

func (f *taskFeed) openedAt() time.Time {
	if f == nil {
		return time.Now()
	}
	return f.opened
}

// acknowledgement returns the ids of the tasks whose changes the server will push.
func (f *taskFeed) acknowledgement(ctx context.Context) ([]string, error) {
	m, err := f.await(ctx, wire.Acknowledged)
	if refusal, ok := errors.AsType[*ServerError](err); ok && refusal.Code == wire.CodeMethodNotFound {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var ids []string
	if raw := m.Body.Object("notifications").Get("taskIds"); raw != nil && wire.Unmarshal(raw, &ids) != nil {
		return nil, ErrInvalidTask
	}
	return ids, nil
}

// next returns the next task that the server pushes, or nil at the deadline if there is one.
func (f *taskFeed) next(ctx context.Context, deadline time.Time) (*Task, error) {
	if f.op == nil {
		wait.Sleep(ctx, time.Until(deadline))
		return nil, ctx.Err()
	}
	waiting := ctx
	if !deadline.IsZero() {
		var cancel context.CancelFunc
		waiting, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	m, err := f.await(waiting, wire.TaskChanged)
	if err != nil && errors.Is(err, waiting.Err()) {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	task, err := ParseTask(m)
	if err != nil || !task.isWhole() {
		return nil, ErrInvalidTask
	}
	return task, nil
}

// await returns the next notification of that method, and skips all others.
func (f *taskFeed) await(ctx context.Context, method string) (*Message, error) {
	for {
		switch event, err := f.op.Next(ctx); {
		case err != nil:
			return nil, err
		case event.Reply != nil && event.Reply.Kind == wire.Failure:
			return nil, event.Reply.Err()
		case event.Notification == nil:
			return nil, errFeedEnded
		case event.Notification.Method == method:
			return event.Notification, nil
		}
	}
}
