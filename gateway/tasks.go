package gateway

import (
	"context"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/calls"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	pollInterval = time.Second
	taskTime     = "2006-01-02T15:04:05.000Z"
)

var (
	errNoTask    = invalidParams("Task not found: it is unknown or has expired")
	errNeedTasks = &wire.Error{
		Code: wire.CodeMissingCapability, Message: "Missing required client capability: the Tasks extension",
		Data: wire.Raw(`{"requiredCapabilities":{"extensions":{"` + wire.TasksExtension + `":{}}}}`),
	}
)

// promote answers with a task, once any replica can find it.
func (x *exchange) promote(ctx context.Context, call *calls.Call) error {
	if err := call.MakeTask(ctx); err != nil {
		return err
	}
	state, err := call.State(ctx)
	if err != nil {
		return err
	}
	if state.Ended() { // this answer has no place for a result, so its client must have a reason to poll
		state.Status = client.TaskWorking
	}
	task := x.g.taskObject(call.ID(), state).Without("inputRequests")
	return x.result(task.With("resultType", wire.Quote("task")))
}

// taskObject writes a call's state as the Tasks extension has it.
func (g *Gateway) taskObject(id string, state calls.State) wire.Object {
	// It counts from the task's creation, and grows for one that runs so long that the store has renewed it.
	retention := g.store.Retention()
	ttl := max(retention, state.Updated.Sub(state.Created)+retention/2).Milliseconds()
	task := client.Task{
		ID: id, Status: state.Status, StatusMessage: state.Message, TTLMs: &ttl, PollIntervalMs: pollInterval.Milliseconds(),
		CreatedAt: state.Created.UTC().Format(taskTime), LastUpdatedAt: state.Updated.UTC().Format(taskTime),
	}
	if state.Status == client.TaskInputRequired {
		task.Questions = state.Questions
	}
	fields, _ := wire.ParseObject(wire.Marshal(task))
	switch state.Status {
	case client.TaskCompleted:
		result := *state.Reply
		result.Body = result.Body.WithDefault("resultType", resultComplete)
		return fields.With("result", result.RawBody())
	case client.TaskFailed:
		return fields.With("error", state.Reply.RawBody())
	}
	return fields
}

// findTask gives the same error for a task that is unknown, expired or another principal's.
func (x *exchange) findTask(ctx context.Context, id string) (*calls.Call, calls.State, error) {
	if !x.peer.hasTasks() {
		return nil, calls.State{}, errNeedTasks
	}
	call, state, err := x.g.findTask(ctx, &Principal{Name: x.peer.principal}, id) // as a client, an admin too has only its own
	if isNotFound(err) {
		return nil, state, errNoTask
	}
	if err != nil {
		return nil, state, unavailable(err)
	}
	return call, state, nil
}

func (x *exchange) getTask(ctx context.Context) error {
	call, state, err := x.findTask(ctx, x.request.Body.Text("taskId"))
	if err != nil {
		return err
	}
	return x.result(x.g.taskObject(call.ID(), state))
}

func (x *exchange) updateTask(ctx context.Context) error {
	call, _, err := x.findTask(ctx, x.request.Body.Text("taskId"))
	if err != nil {
		return err
	}
	answers, err := x.inputResponses()
	if err != nil {
		return err
	}
	if err := call.Answer(ctx, answers); err != nil {
		return unavailable(err)
	}
	return x.acknowledge(ctx)
}

func (x *exchange) cancelTask(ctx context.Context) error {
	call, _, err := x.findTask(ctx, x.request.Body.Text("taskId"))
	if err != nil {
		return err
	}
	if err := call.Cancel(ctx, "the client cancelled the task"); err != nil {
		return unavailable(err)
	}
	return x.acknowledge(ctx)
}

// watchTask reports each change of a task's status after the state given, until it ends.
// If it has stopped working already, that is reported too: its subscriber may just have missed the change.
func (g *Gateway) watchTask(ctx context.Context, call *calls.Call, state calls.State, report func(*wire.Message) error) error {
	changed := func() error { return report(wire.NewNotification(wire.TaskChanged, g.taskObject(call.ID(), state))) }
	if state.Status != client.TaskWorking {
		if err := changed(); err != nil {
			return err
		}
	}
	for entry, err := range call.Follow(ctx, state.Seq) {
		if err != nil {
			return err
		}
		if entry.Seq <= state.Seq || entry.Kind == calls.Notified {
			continue
		}
		if state, err = call.State(ctx); err != nil {
			return err
		}
		if err := changed(); err != nil {
			return err
		}
	}
	return nil
}
