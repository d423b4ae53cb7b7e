package gateway

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"
	"sync"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/calls"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// A toolRun makes an in-process tool look like a call to a server.
type toolRun struct {
	attempt int
	life    context.Context
	stop    context.CancelCauseFunc
	events  chan client.Event

	done  chan struct{} // closed once reply or held is set
	reply *wire.Message
	held  error

	mu      sync.Mutex
	asked   int
	waiting map[string]chan client.Answer
}

// runTool starts the tool's goroutine, which belongs to the run: cancelling that ends its context.
func (g *Gateway) runTool(handle toolHandler, j *job, order *calls.Launch) *toolRun {
	r := &toolRun{attempt: order.Attempt + 1, events: make(chan client.Event), done: make(chan struct{})}
	r.life, r.stop = context.WithCancelCause(WithPrincipal(context.Background(), j.Policy))
	go func() {
		defer close(r.done)
		result, err := survive(r.life, handle, &ToolCall{job: j, resume: order.Resume, run: r})
		if suspension, ok := errors.AsType[*calls.Suspension](err); ok {
			r.held = suspension
			return
		}
		if err != nil {
			text, public := publicText(err)
			if !public && r.life.Err() == nil {
				g.log.Error("a tool failed", "server", j.spec.Server, "tool", j.spec.Tool, "error", err)
			}
			result = toolFailure(text)
		}
		r.reply = wire.NewResult(nil, result)
	}()
	return r
}

func survive(ctx context.Context, handle toolHandler, call *ToolCall) (result wire.Object, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return handle(ctx, call)
}

func (r *toolRun) Next(ctx context.Context) (client.Event, error) {
	select {
	case event := <-r.events:
		return event, nil
	case <-r.done:
		r.stop(nil)
		return client.Event{Reply: r.reply}, r.held
	case <-ctx.Done():
		return client.Event{}, ctx.Err()
	}
}

func (r *toolRun) emit(event client.Event) {
	select {
	case r.events <- event:
	case <-r.life.Done():
	}
}

func (r *toolRun) ask(ctx context.Context, q client.Question) (client.Answer, error) {
	answered := make(chan client.Answer, 1)
	r.mu.Lock()
	r.asked++
	key := strconv.Itoa(r.asked)
	if r.waiting == nil {
		r.waiting = map[string]chan client.Answer{}
	}
	r.waiting[key] = answered
	r.mu.Unlock()

	r.emit(client.Event{Challenge: &client.Challenge{Questions: map[string]client.Question{key: q}}})
	select {
	case answer := <-answered:
		return answer, nil
	case <-r.life.Done():
		return client.Answer{}, context.Cause(r.life)
	case <-ctx.Done():
		r.emit(client.Event{Notification: wire.NewNotification(wire.Cancelled, wire.Object{{Name: "requestId", Value: wire.Quote(key)}})})
		return client.Answer{}, ctx.Err()
	}
}

func (r *toolRun) Answer(answers client.Answers) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, answer := range answers {
		if answered := r.waiting[key]; answered != nil {
			answered <- answer
			delete(r.waiting, key)
		}
	}
	return nil
}

func (r *toolRun) Cancel(reason string) { r.stop(errors.New(reason)) }
func (r *toolRun) Close()               { r.stop(nil) }
func (r *toolRun) Attempts() int        { return r.attempt }
