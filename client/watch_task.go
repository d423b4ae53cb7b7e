package client

import (
	"context"
	"reflect"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// A watchedTask is what a [Watch] knows of one task that has not ended.
type watchedTask struct {
	id     string
	last   *Task     // as reported
	pushed bool      // the server sends its changes on the present subscription
	fresh  bool      // it has been read since that was acknowledged
	pollAt time.Time // zero if it need not be read again
}

// compareReads puts first the task that must be read first.
func compareReads(a, b *watchedTask) int {
	rank := func(t *watchedTask) int {
		switch {
		case !t.fresh:
			return 0
		case !t.pushed:
			return 1
		}
		return 2
	}
	if rank(a) == 1 && rank(b) == 1 {
		return a.pollAt.Compare(b.pollAt)
	}
	return rank(a) - rank(b)
}

func (t *watchedTask) read(ctx context.Context, conn *Conn) (*Task, error) {
	reply, err := conn.Do(ctx, watchRequest(conn, "tasks/get", member("taskId", wire.Quote(t.id))), Host{})
	if err != nil {
		return nil, err
	}
	task, err := ParseTask(reply)
	if err != nil || task.ID != t.id || !task.isWhole() {
		return nil, ErrInvalidTask
	}
	t.fresh, t.pollAt = true, time.Time{}
	if !t.pushed {
		t.pollAt = time.Now().Add(task.pollInterval())
	}
	return task, nil
}

// advance takes the task's state if it is news. What was pushed while the task
// was being read may be older than what that read returned.
func (t *watchedTask) advance(task *Task) bool {
	if t.last != nil && !task.Ended() && (reflect.DeepEqual(task, t.last) || updatedBefore(task, t.last)) {
		return false
	}
	t.last = task
	return true
}

func updatedBefore(a, b *Task) bool {
	first, errA := time.Parse(time.RFC3339Nano, a.LastUpdatedAt)
	second, errB := time.Parse(time.RFC3339Nano, b.LastUpdatedAt)
	return errA == nil && errB == nil && first.Before(second)
}

func watchRequest(conn *Conn, method string, params Object) Request {
	return Request{Method: method, Params: params, Capabilities: withTasks(conn.cfg.Capabilities), Limits: watchLimits}
}
