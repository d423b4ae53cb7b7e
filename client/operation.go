package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

var (
	defaultLimits = DefaultLimits()
	errDeadline   = fmt.Errorf("the operation's time is up: %w", context.DeadlineExceeded)
)

// Operation is one request, with all its rounds of input and the task that it
// may become. It has no goroutine: it advances inside Next and Answer.
//
// One goroutine at a time may call Next; the other methods may be called at any
// time. An operation that is not read to its end must be cancelled or closed.
type Operation struct {
	conn   *Conn
	era    Era
	limits Limits
	pass   *pass // nil if each request may use the credential of the moment
	mail   mailbox

	mu      sync.Mutex // guards the rest
	request Request
	current *exchange // the one whose response is awaited
	purpose purpose   // of current
	ran     bool      // the server has acted on the request, so no failure can be NotSent
	ready   []Event   // for Next
	room    [2]Event  // for ready
	err     error     // for Next after those; set when the operation ends
	replied bool
	stops   []func() bool

	used      usage
	confirm   bool   // whether each round first checks for the Tasks extension
	nextRound Object // the parameters that wait for that check
	challenge challenge
	task      *follower
}

// purpose says what an exchange is for.
type purpose uint8

const (
	forRound purpose = iota // the request itself
	forConfirmation
	forPoll
	forUpdate
)

// Start begins an operation. It does not block; every failure comes from Next.
func (c *Conn) Start(request Request) *Operation { return c.start(c.server.Era, &request) }

func (c *Conn) newOperation(era Era, request *Request) *Operation {
	op := &Operation{conn: c, era: era, request: *request, limits: *cmp.Or(request.Limits, &defaultLimits)}
	op.mail.wake, op.ready = make(chan struct{}, 1), op.room[:0]
	return op
}

func (c *Conn) start(era Era, request *Request) *Operation {
	op := c.newOperation(era, request)
	op.mu.Lock()
	defer op.mu.Unlock()
	if err := op.prepare(); err != nil {
		op.fail(request.ResumeTask != "", err)
	} else if request.ResumeTask != "" {
		op.resume(request.ResumeTask)
	} else {
		op.beginRound(op.request.Params)
	}
	return op
}

func (op *Operation) prepare() error {
	c, request := op.conn, &op.request
	if request.Capabilities == nil || op.era == SessionEra {
		request.Capabilities = c.cfg.Capabilities
	}
	if !op.limits.relay {
		if err := checkRequest(request, op.limits); err != nil {
			return err
		}
		request.Params, request.Meta, request.Capabilities = request.Params.Clone(), request.Meta.Clone(), request.Capabilities.Clone()
		if c.cfg.Credentials != nil {
			op.pass = &pass{lapse: op.interrupt}
		}
	}
	request.FollowTask = request.FollowTask || request.ResumeTask != ""
	if c.offersTasks {
		if request.FollowTask {
			request.Capabilities = withTasks(request.Capabilities)
		}
		op.confirm = !op.limits.relay && request.Method == "tools/call" && hasTasks(request.Capabilities)
	}
	if op.limits.Timeout > 0 {
		op.stops = append(op.stops, time.AfterFunc(op.limits.Timeout, func() { op.interrupt(errDeadline) }).Stop)
	}
	return nil
}

// Next waits for the operation's next event. After the Reply it returns
// [io.EOF]. An operation that ends without one returns an [*OutcomeError].
//
// If ctx ends first, Next returns ctx's error and the operation is unharmed.
func (op *Operation) Next(ctx context.Context) (Event, error) {
	for {
		if event, err := op.advance(); err != nil || event != (Event{}) {
			return event, err
		}
		select {
		case <-op.mail.wake:
		case <-ctx.Done():
			return Event{}, ctx.Err()
		}
	}
}

// advance reads letters until there is something to return, or no letter is left.
func (op *Operation) advance() (Event, error) {
	op.mu.Lock()
	defer op.mu.Unlock()
	for len(op.ready) == 0 {
		if op.err != nil {
			return Event{}, op.err
		}
		l, ok := op.mail.take()
		if !ok {
			return Event{}, nil
		}
		op.read(l)
	}
	event := op.ready[0]
	op.ready = slices.Delete(op.ready, 0, 1)
	return event, nil
}

func (op *Operation) read(l letter) {
	switch m := l.message; {
	case l.due && op.task != nil:
		op.continueTask()
	case l.due:
		op.transmit(op.current)
	case errors.Is(l.cause, errOverrun):
		op.abort(l.cause)
	case m == nil:
		op.current = nil
		op.onLoss(l.sent, l.cause)
	case m.Kind == wire.Notification:
		op.onNotification(m)
	case m.Kind == wire.Request:
		op.onInquiry(m)
	default:
		op.current = nil
		op.onResponse(m)
	}
}

func (op *Operation) emit(event Event) { op.ready = append(op.ready, event) }

// Cancel ends the operation and asks the server to stop working on it, or on its task.
func (op *Operation) Cancel(reason string) {
	op.mu.Lock()
	defer op.mu.Unlock()
	if op.err == nil && op.task != nil {
		op.cancelTask()
	}
	op.stop(ErrCancelled, cmp.Or(reason, "cancelled"))
}

// Close ends the operation and asks nothing of the server, which may go on
// with it. Only a question that the server is waiting on is refused.
func (op *Operation) Close() {
	op.mu.Lock()
	defer op.mu.Unlock()
	op.stop(ErrClosed, "")
}

// interrupt ends the operation from outside, unless its answer has arrived.
func (op *Operation) interrupt(cause error) {
	op.mu.Lock()
	defer op.mu.Unlock()
	if m := op.mail.last().message; m != nil && m.IsResponse() && op.purpose == forRound && op.isFinal(m) {
		return
	}
	op.abort(cause)
}

// abort ends the operation for a cause of its own, and cancels its request in flight.
func (op *Operation) abort(cause error) { op.stop(cause, "the client gave up") }

func (op *Operation) stop(cause error, reason string) {
	if op.err != nil {
		return
	}
	sent := op.current != nil && op.conn.abandon(op.current, reason)
	op.ready = slices.DeleteFunc(op.ready, func(e Event) bool { return e.Challenge != nil })
	op.fail(sent, cause)
	op.mail.ring()
}

// fail ends the operation without an answer. This is the one place where an outcome is decided.
func (op *Operation) fail(sent bool, cause error) {
	outcome := NotSent
	if op.ran || sent && op.purpose == forRound {
		outcome = Unknown
	}
	op.end(&OutcomeError{Outcome: outcome, Cause: cause})
}

func (op *Operation) finish(reply *Message) {
	op.emit(Event{Reply: reply})
	op.replied = true
	op.end(io.EOF)
}

func (op *Operation) end(err error) {
	op.err, op.current = err, nil
	for _, stop := range op.stops {
		stop()
	}
	if op.task != nil {
		op.task.wakeUp()
	}
	op.pass.release()
}

// commit notes that the server has acted on the request and that the operation
// goes on, at times with no exchange in flight to tell it of the connection's end.
func (op *Operation) commit() {
	if !op.ran {
		op.ran = true
		op.pass.pin()
		op.stops = append(op.stops, context.AfterFunc(op.conn.settled, func() { op.interrupt(op.conn.Err()) }))
	}
}
