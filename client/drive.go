package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wait"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// statePause keeps rounds that carry only state, which wait for no host, from spinning.
const statePause = 50 * time.Millisecond

var errNoHost = errors.New("the server asked a question, and the host has no Ask function")

// Host holds the callbacks that [Drive] runs an operation with. Each may be nil.
type Host struct {
	// Ask answers one question. It runs on a goroutine of its own, so that
	// notifications keep coming, and may run for several challenges at once.
	// It must return when ctx ends, as that does with the operation.
	Ask func(ctx context.Context, question Question) (Answer, error)
	// Notify receives each notification as it comes.
	Notify func(*Message)
	// OnTask receives each change of a task that is being followed.
	OnTask func(*Task)
}

// Call is what [Drive] drives: an [*Operation], or a call through a pool.
type Call interface {
	Next(ctx context.Context) (Event, error)
	Answer(answers Answers) error
	Cancel(reason string)
}

// Do starts a request and drives it to its result. See [Drive].
func (c *Conn) Do(ctx context.Context, request Request, host Host) (*Message, error) {
	if ctx.Err() != nil {
		return nil, &OutcomeError{Outcome: NotSent, Cause: context.Cause(ctx)}
	}
	return Drive(ctx, c.Start(request), host)
}

// Drive runs a call to its end and returns the result. The error is a
// [*ServerError] if the server answered with one, and else an [*OutcomeError].
//
// The end of ctx, a callback's error or an invalid answer cancels the call, and is the error's cause.
func Drive(ctx context.Context, call Call, host Host) (*Message, error) {
	d := &driver{call: call, host: host}
	defer d.close()
	for {
		event, err := call.Next(ctx)
		_, ended := errors.AsType[*OutcomeError](err)
		switch {
		case err != nil && !ended && ctx.Err() != nil:
			return giveUp(call, context.Cause(ctx))
		case err != nil:
			return nil, err
		case event.Reply != nil:
			return resultOf(event.Reply)
		}
		if event.Challenge != nil && d.fail == nil {
			ctx, d.fail = context.WithCancelCause(ctx)
		}
		d.handle(ctx, event)
	}
}

func resultOf(reply *Message) (*Message, error) {
	if reply.Kind == wire.Failure {
		return nil, reply.Err()
	}
	return reply, nil
}

// giveUp cancels a call, and learns from it whether it had been sent.
func giveUp(call Call, cause error) (*Message, error) {
	call.Cancel("the client gave up")
	now, cancel := context.WithCancel(context.Background())
	cancel()
	for {
		event, err := call.Next(now)
		switch {
		case errors.Is(err, ErrNotSent):
			return nil, &OutcomeError{Outcome: NotSent, Cause: cause}
		case err != nil:
			return nil, &OutcomeError{Outcome: Unknown, Cause: cause}
		case event.Reply != nil:
			return resultOf(event.Reply)
		}
	}
}

type driver struct {
	call   Call
	host   Host
	fail   context.CancelCauseFunc
	asking sync.WaitGroup
	// waits ends the wait for a question's answer, by its key. Only Drive's goroutine uses the map.
	waits map[string]context.CancelFunc
}

func (d *driver) close() {
	if d.fail != nil {
		d.fail(nil)
		d.asking.Wait()
	}
}

func (d *driver) handle(ctx context.Context, event Event) {
	switch m := event.Notification; {
	case event.Challenge != nil:
		d.ask(ctx, event.Challenge.Questions)
	case event.Task != nil && d.host.OnTask != nil:
		d.host.OnTask(event.Task)
	case m != nil && m.Method == wire.Cancelled:
		d.withdraw(m.Body.Text("requestId"))
	case m != nil && d.host.Notify != nil:
		d.host.Notify(m)
	}
}

func (d *driver) withdraw(key string) {
	if end := d.waits[key]; end != nil {
		end()
		delete(d.waits, key)
	}
}

// ask puts a challenge's questions to the host, in the order of their keys, and sends the answers.
func (d *driver) ask(ctx context.Context, questions map[string]Question) {
	if d.waits == nil {
		d.waits = map[string]context.CancelFunc{}
	}
	wanted := map[string]context.Context{}
	for key := range questions {
		d.withdraw(key) // a repeated call uses its keys again, and an old answer must not serve a new question
		wanted[key], d.waits[key] = context.WithCancel(ctx)
	}
	d.asking.Go(func() {
		answers, err := d.collect(questions, wanted)
		if err != nil {
			d.fail(err)
			return
		}
		maps.DeleteFunc(answers, func(key string, _ Answer) bool { return wanted[key].Err() != nil })
		if len(answers) > 0 || len(questions) == 0 && wait.Sleep(ctx, statePause) {
			// If the call has ended or the question was withdrawn meanwhile, Next has the news.
			if err := d.call.Answer(answers); errors.Is(err, ErrInvalidAnswer) && !errors.Is(err, errNotOpen) {
				d.fail(err)
			}
		}
	})
}

func (d *driver) collect(questions map[string]Question, wanted map[string]context.Context) (Answers, error) {
	if questions == nil {
		return nil, nil
	}
	answers := Answers{}
	for _, key := range slices.Sorted(maps.Keys(questions)) {
		if d.host.Ask == nil {
			return nil, errNoHost
		}
		if wanted[key].Err() != nil {
			continue
		}
		answer, err := d.host.Ask(wanted[key], questions[key])
		if err != nil && wanted[key].Err() == nil {
			return nil, fmt.Errorf("the host did not answer: %w", err)
		}
		answers[key] = answer
	}
	return answers, nil
}
