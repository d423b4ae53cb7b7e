package calls

import (
	"context"
	"errors"
	"slices"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// maxListed is the most tasks that [Book.Tasks] returns.
const maxListed = 1000

// Task is a call that has been made a task.
type Task struct {
	ID                      string
	Principal, Server, Tool string
	State                   State // with no Reply
}

// taskRow lets tasks be listed without reading every log.
type taskRow struct {
	Format    int    `json:"format"`
	Principal string `json:"principal"`
	Server    string `json:"server"`
	Tool      string `json:"tool"`
}

func (t taskRow) version() int { return t.Format }

// MakeTask marks the call as a task, and returns once any replica can find it.
// After an error the call is unharmed, and can still be followed.
func (c *Call) MakeTask(ctx context.Context) error {
	return c.send(ctx, command{Action: actionMakeTask})
}

// indexTask lets [Book.Tasks] list a call.
func (b *Book) indexTask(ctx context.Context, o *owner) error {
	row := taskRow{Format: format, Principal: o.spec.Principal, Server: o.spec.Server, Tool: o.spec.Tool}
	return b.tasks.Put(ctx, o.id, wire.Marshal(row), b.store.Retention())
}

func (o *owner) makeTask() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.deposed && !o.now.IsTask {
		o.now.IsTask, o.saving.wanted = true, true
		o.publish()
	}
}

// Tasks lists principal's latest tasks, or everyone's for "", newest first.
func (b *Book) Tasks(ctx context.Context, principal string) ([]Task, error) {
	tasks, err := b.taskRows(ctx, principal)
	if err != nil {
		return nil, err
	}
	listed := tasks[:0]
	for _, task := range tasks {
		c := Call{book: b, id: task.ID}
		if task.State, err = c.State(ctx); err == nil && task.State.IsTask {
			task.State.Reply = nil
			listed = append(listed, task)
		} else if err != nil && !errors.Is(err, ErrNotFound) {
			return nil, err
		}
	}
	slices.SortFunc(listed, func(a, b Task) int { return b.State.Created.Compare(a.State.Created) })
	return listed, nil
}

// taskRows returns the latest tasks, without their states.
func (b *Book) taskRows(ctx context.Context, principal string) ([]Task, error) {
	var tasks []Task
	for stored, err := range b.tasks.All(ctx) { // oldest first
		if err != nil {
			return nil, err
		}
		row, err := decode[taskRow](stored.Value)
		if err != nil {
			return nil, err
		}
		if principal == "" || row.Principal == principal {
			tasks = append(tasks, Task{ID: stored.Key, Principal: row.Principal, Server: row.Server, Tool: row.Tool})
			tasks = tasks[max(len(tasks)-maxListed, 0):]
		}
	}
	return tasks, nil
}
