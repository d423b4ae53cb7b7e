package gateway

import (
	"context"
	"slices"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/calls"
)

type (
	// Approval is a call that is held until someone decides.
	Approval = calls.Approval
	// Verdict is a decision on an Approval.
	Verdict = calls.Verdict
)

var (
	// ErrNoTicket is the same for a ticket that is unknown, used, expired or not the caller's to decide.
	ErrNoTicket = calls.ErrNoTicket
	// ErrNoTask is the same for a task that is unknown, expired or another principal's.
	ErrNoTask = calls.ErrNotFound
)

// Approvals lists the held calls that a principal may see, oldest first.
func (g *Gateway) Approvals(ctx context.Context, by *Principal) ([]Approval, error) {
	all, err := g.book.Approvals(ctx)
	return slices.DeleteFunc(all, func(a Approval) bool { return !by.Admin && a.Principal != by.Name }), err
}

// Decide uses a ticket. The call goes on by itself, as the principal that made it.
func (g *Gateway) Decide(ctx context.Context, by *Principal, ticket string, verdict Verdict) (*Decision, error) {
	verdict.By = by.Name
	call, err := g.book.Decide(ctx, ticket, verdict, func(a Approval) bool { return by.Admin || by.Approves && a.Principal == by.Name })
	if err != nil {
		return nil, err
	}
	return &Decision{call}, nil
}

// A Decision is a call whose ticket has been used.
type Decision struct{ call *calls.Call }

// Result waits for the call's answer.
func (d *Decision) Result(ctx context.Context) (*client.Message, error) {
	var last calls.Entry
	for entry, err := range d.call.Follow(ctx, 0) {
		if last = entry; err != nil {
			return nil, err
		}
	}
	return last.Message, nil
}

// Task is a call that has been made a task.
type Task struct {
	ID        string    `json:"taskId"`
	Principal string    `json:"principal"`
	Server    string    `json:"server"`
	Tool      string    `json:"tool"`
	Status    string    `json:"status"`
	Message   string    `json:"statusMessage,omitzero"`
	Created   time.Time `json:"createdAt"`
	Updated   time.Time `json:"lastUpdatedAt"`
	// Result or Error is the answer of a task that has one. Lists leave them out.
	Result client.Raw `json:"result,omitzero"`
	Error  client.Raw `json:"error,omitzero"`
}

func taskOf(t calls.Task) Task {
	task := Task{
		ID: t.ID, Principal: t.Principal, Server: t.Server, Tool: t.Tool,
		Status: t.State.Status, Message: t.State.Message, Created: t.State.Created, Updated: t.State.Updated,
	}
	if reply := t.State.Reply; reply != nil && task.Status == client.TaskCompleted {
		task.Result = reply.RawBody()
	} else if reply != nil && task.Status == client.TaskFailed {
		task.Error = reply.RawBody()
	}
	return task
}

// Tasks lists a principal's latest tasks, or for an admin everyone's, newest first.
func (g *Gateway) Tasks(ctx context.Context, by *Principal) ([]Task, error) {
	whose := by.Name
	if by.Admin {
		whose = ""
	}
	found, err := g.book.Tasks(ctx, whose)
	tasks := make([]Task, len(found))
	for i, t := range found {
		tasks[i] = taskOf(t)
	}
	return tasks, err
}

// Task returns one task, with its answer if it has ended.
func (g *Gateway) Task(ctx context.Context, by *Principal, id string) (Task, error) {
	call, state, err := g.findTask(ctx, by, id)
	if err != nil {
		return Task{}, err
	}
	spec := call.Spec()
	return taskOf(calls.Task{ID: id, Principal: spec.Principal, Server: spec.Server, Tool: spec.Tool, State: state}), nil
}

// CancelTask ends a task, unless it has ended.
func (g *Gateway) CancelTask(ctx context.Context, by *Principal, id string) error {
	call, _, err := g.findTask(ctx, by, id)
	if err != nil {
		return err
	}
	return call.Cancel(ctx, "the task was cancelled by "+by.Name)
}

func (g *Gateway) findTask(ctx context.Context, by *Principal, id string) (call *calls.Call, state calls.State, err error) {
	if by.Admin {
		call, err = g.book.FindAny(ctx, id)
	} else {
		call, err = g.book.Find(ctx, by.Name, id)
	}
	if err == nil {
		state, err = call.State(ctx)
	}
	if isNotFound(err) || err == nil && !state.IsTask {
		err = ErrNoTask
	}
	return call, state, err
}
