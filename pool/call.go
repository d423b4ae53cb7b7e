package pool

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const methodCallTool = "tools/call"

// Call is a request on its way through the pool. It outlives the connection that it was sent on:
// it goes to the replacement if it provably did not run, or if it may be repeated.
//
// Read it with Next until it ends, or else Cancel or Close it. One goroutine at a time may call
// Next; the other methods may be called at any time.
type Call struct {
	operation atomic.Pointer[client.Operation] // nil between attempts
	halted    atomic.Pointer[halt]
	attempts  atomic.Int64

	// These belong to the reader.
	request    Request
	waiter     waiter
	resends    int
	mayHaveRun error // the end of an earlier attempt whose outcome is unknown
	err        error // how it ended, if not with a reply

	// Guarded by Pool.mu. Only the reader changes instance.
	counted  bool // in its view's calls
	instance *instance
	index    int // in instance.calls, or -1
	timeout  time.Duration
	deadline time.Time
	abort    chan struct{} // made when it first has to wait
}

// halt is an end that was put to a call from outside.
type halt struct {
	cause  error
	reason string // for the server
	quiet  bool   // the server is not told
}

func (h *halt) apply(operation *client.Operation) {
	if h.quiet {
		operation.Close()
	} else {
		operation.Cancel(h.reason)
	}
}

// Start begins a request to a server, and never blocks. If the server is ready and the view has no
// Permit hook to ask, the request is sent at once; otherwise [Call.Next] sends it.
func (v *View) Start(server string, request Request) *Call {
	c := &Call{request: request, waiter: waiter{view: v, server: server}, index: -1}
	c.attempts.Store(int64(request.Attempt) + 1)
	if request.Attempt > 0 || request.ResumeTask != "" {
		c.mayHaveRun = errEarlierAttempt
	}
	if v.options.Filter != nil && c.isToolCall() && !v.options.Filter(server, c.tool()) {
		c.end(fmt.Errorf("%w: %q", ErrUnknownTool, c.tool()))
		return c
	}
	l, err := v.lockLink(server)
	err = cmp.Or(err, v.checkOpen())
	admitted := false
	if err == nil && !c.needsPermit() {
		admitted, err = c.admit(l)
	}
	if err == nil && !admitted {
		err = c.waiter.press(context.Background(), l.connection)
	}
	if c.counted = err == nil; c.counted {
		v.calls++
	}
	v.pool.unlock()
	if err != nil {
		c.end(err)
	} else if admitted {
		c.send()
	}
	return c
}

// Next returns the call's next event. The reply is the last, and after it comes [io.EOF].
// A call that ends without one returns a [*client.OutcomeError].
//
// If ctx ends first, Next returns its error and the call is unharmed: Next may be called again.
//
// If the request has a progress token, a repeat is preceded by a progress report whose _meta has
// "holdfast/attempt". The repeat is not sent until Next is called again.
func (c *Call) Next(ctx context.Context) (client.Event, error) {
	for c.err == nil {
		operation := c.operation.Load()
		if operation == nil {
			if err := c.connect(ctx); interrupted(ctx, err) {
				return client.Event{}, err
			} else if err != nil {
				c.end(err)
			}
			continue
		}
		event, err := operation.Next(ctx)
		switch {
		case err == nil && c.observe(event):
			return event, nil
		case interrupted(ctx, err):
			return client.Event{}, err
		case err != nil:
			if marker := c.afterLoss(err); marker != nil {
				return client.Event{Notification: marker}, nil
			}
		}
	}
	c.finish(false)
	return client.Event{}, c.err
}

// interrupted reports whether err is the end of ctx, and not the end of the call.
func interrupted(ctx context.Context, err error) bool {
	return err != nil && err == ctx.Err() //nolint:errorlint // a failure may wrap the error of another context
}

// Answer replies to the questions of a [client.Challenge].
func (c *Call) Answer(answers client.Answers) error {
	operation := c.operation.Load()
	if operation == nil {
		return fmt.Errorf("%w: the call has no open question", client.ErrClosed)
	}
	return operation.Answer(answers)
}

// Cancel ends the call, and tells the server if it has been sent. The server keeps running.
func (c *Call) Cancel(reason string) { c.halt(&halt{cause: client.ErrCancelled, reason: reason}) }

// Close ends the call, and sends nothing. It is harmless after the call has ended.
func (c *Call) Close() { c.halt(closed) }

var closed = &halt{cause: client.ErrClosed, quiet: true}

// Attempts returns the number of the latest attempt, counting those of [Request.Attempt].
// One that provably was not sent keeps its number when it goes to a replacement.
func (c *Call) Attempts() int { return int(c.attempts.Load()) }

// timeOut ends the call once the lock, which is held, is released.
func (c *Call) timeOut() {
	cause := fmt.Errorf("server %q did not answer within its callTimeout of %v", c.waiter.server, c.timeout)
	c.waiter.view.pool.later(func() { c.halt(&halt{cause: cause, reason: "timed out"}) })
}

func (c *Call) halt(h *halt) {
	if !c.halted.CompareAndSwap(nil, h) {
		return
	}
	if operation := c.operation.Load(); operation != nil {
		h.apply(operation)
	}
	p := c.waiter.view.pool
	p.mu.Lock()
	defer p.unlock()
	if c.abort != nil {
		close(c.abort)
	}
	c.leave(false)
}

func (c *Call) isToolCall() bool { return c.request.Method == methodCallTool }
func (c *Call) tool() string     { return c.request.Params.Text("name") }

// observe keeps track of an event, and reports whether the caller is to see it.
func (c *Call) observe(event client.Event) bool {
	switch {
	case event.Reply != nil:
		c.finish(true)
	case event.Task != nil:
		// From here on the call is followed, never repeated, and lasts as long as the server lets it.
		c.request.ResumeTask = event.Task.ID
		p := c.waiter.view.pool
		p.mu.Lock()
		defer p.mu.Unlock()
		c.deadline = time.Now().Add(forever)
	case event.Notification != nil && event.Notification.Method == wire.LogMessage:
		c.instance.logMessage(event.Notification)
		return c.instance.key.share != ShareAll && c.wantsLog(event.Notification)
	}
	return true
}

func (c *Call) wantsLog(m *client.Message) bool {
	if c.request.LogLevel != "" {
		return severityOf(m) >= wire.Severity(c.request.LogLevel)
	}
	return c.waiter.view.wantsLog(m)
}

func (c *Call) finish(answered bool) {
	p := c.waiter.view.pool
	p.mu.Lock()
	c.leave(answered)
	p.unlock()
}

// leave lets go of the call's instance and view. The pool's lock is held.
func (c *Call) leave(answered bool) {
	if c.instance != nil {
		c.instance.release(c, answered)
	}
	if v := c.waiter.view; c.counted {
		c.counted = false
		v.calls--
		v.releaseIfDone()
	}
}
