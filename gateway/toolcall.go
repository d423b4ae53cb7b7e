package gateway

import (
	"context"
	"errors"
	"fmt"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/calls"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// ErrDeclined is what [ToolCall.Elicit] returns when the user declines or dismisses the form.
var ErrDeclined = errors.New("the user declined")

// A ToolCall is one call of an in-process tool, as the tool sees it. It is safe for concurrent use.
type ToolCall struct {
	job    *job
	resume *calls.Resumption
	run    *toolRun
}

// Principal returns who made the call.
func (c *ToolCall) Principal() *Principal { return c.job.Policy }

// Anchor returns the caller's holdfast/parentAnchor, or "". It is the caller's claim, and nothing has checked it.
func (c *ToolCall) Anchor() string { return c.job.Call.Anchor }

// Attempt is 1, unless the tool is idempotent and is being run again after a replica died.
func (c *ToolCall) Attempt() int { return c.run.attempt }

// Progress reports how far the call is, if its client asked for that. A total of 0 means unknown.
func (c *ToolCall) Progress(done, total float64, message string) {
	if token := c.job.spec.ProgressToken; token != nil {
		params := wire.Object{{Name: wire.MetaProgressToken, Value: token}, {Name: "progress", Value: wire.Marshal(done)}}
		if total > 0 {
			params = params.With("total", wire.Marshal(total))
		}
		if message != "" {
			params = params.With("message", wire.Quote(message))
		}
		c.run.emit(client.Event{Notification: wire.NewNotification(wire.Progress, params)})
	}
}

// Ask puts any question to the client, of either era, and waits for its result.
// The client's own error is a *client.ServerError.
func (c *ToolCall) Ask(ctx context.Context, q client.Question) (client.Raw, error) {
	answer, err := c.run.ask(ctx, q)
	if err != nil {
		return nil, err
	}
	if answer.Error != nil {
		return nil, wire.Reply(nil, wire.Failure, answer.Error).Err()
	}
	return answer.Result, nil
}

// Elicit asks the user to fill in a form that has the fields of T, a struct of strings, numbers and booleans.
func (c *ToolCall) Elicit[T any](ctx context.Context, message string) (form T, err error) {
	schema := mustSchema[T]()
	fields := map[string]any{"type": "object", "properties": schema.Schema().Properties, "required": schema.Schema().Required}
	raw, err := c.Ask(ctx, client.Question{
		Method: "elicitation/create",
		Params: wire.Marshal(map[string]any{"message": message, "requestedSchema": fields}),
	})
	if err != nil {
		return form, err
	}
	result, _ := wire.ParseObject(raw)
	if result.Text("action") != "accept" {
		return form, Public(ErrDeclined)
	}
	if form, err = decodeValid[T](result.Get("content"), schema); err != nil {
		return form, Public(fmt.Errorf("invalid answer: %w", err))
	}
	return form, nil
}

// Suspend returns the error with which a tool has its call held under a ticket. Whoever decides sees the summary.
// Whatever the verdict, the tool is then called again, on any replica, and finds its state with [ToolCall.Resumed].
func (c *ToolCall) Suspend(summary string, state any) error {
	return &calls.Suspension{Summary: summary, State: wire.Marshal(state)}
}

// Resumption is what a tool that suspended itself comes back to.
type Resumption[State any] struct {
	State    State
	Approved bool
	Reason   string
}

// Resumed returns nil on a call's first run. Its error means that the state does not fit the type.
func (c *ToolCall) Resumed[State any]() (*Resumption[State], error) {
	if c.resume == nil {
		return nil, nil //nolint:nilnil // a first run is no error
	}
	resumed := &Resumption[State]{Approved: c.resume.Approved, Reason: c.resume.Reason}
	return resumed, wire.Unmarshal(c.resume.State, &resumed.State)
}
