package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wait"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	// maxAttempts is how often in all a request that may be repeated can reach a server.
	maxAttempts = 3
	// maxResends bounds how often a request that was not sent goes on to a replacement.
	maxResends = 5
)

// protocolReads change nothing by the protocol's own definition.
var protocolReads = []string{
	"tools/list", "prompts/list", "resources/list", "resources/templates/list",
	"resources/read", "prompts/get", "completion/complete", "tasks/get",
}

var errEarlierAttempt = errors.New("an earlier attempt reached the server")

// ownFaults are the causes that another attempt cannot cure, because nothing was lost on the way.
var ownFaults = []error{
	context.DeadlineExceeded, client.ErrTokenExpired, client.ErrTokenRevoked, client.ErrInvalidRequest,
	client.ErrInvalidChallenge, client.ErrUndeclaredInput, client.ErrInvalidTask, client.ErrNoTasks, client.ErrTaskCancelled,
}

func isOwnFault(cause error) bool {
	_, limited := errors.AsType[*client.LimitError](cause)
	_, tooLarge := errors.AsType[*wire.TooLargeError](cause)
	return limited || tooLarge || slices.ContainsFunc(ownFaults, func(fault error) bool { return errors.Is(cause, fault) })
}

// afterLoss decides what follows an attempt that ended with no reply: another, or the end of the call.
// It is the only place that has a request sent again, and so where At most once is kept.
// It returns the notification that tells of a repeat, if one is due.
func (c *Call) afterLoss(err error) *client.Message {
	p := c.waiter.view.pool
	p.mu.Lock()
	c.instance.release(c, false)
	why := c.instance.detachedFor
	p.mu.Unlock()

	ended, ok := errors.AsType[*client.OutcomeError](err)
	if !ok {
		c.err = err
		return nil
	}
	in := c.instance
	cause := in.connection.recipe.secrets.maskError(in.discreet(cmp.Or(ended.Cause, err)))
	h := c.halted.Load()
	if h != nil {
		cause = h.cause
	} else if why != "" && errors.Is(cause, client.ErrClosed) {
		cause = &rewordedError{fmt.Sprintf("server %q was stopped (%s)", in.connection.name, why), cause}
	}
	final := h != nil || isOwnFault(cause)
	c.operation.Store(nil)

	if ended.Outcome == client.Unknown {
		if final || c.Attempts() >= maxAttempts || !c.repeatable() {
			c.err = &client.OutcomeError{Outcome: client.Unknown, Cause: cause}
			return nil
		}
		c.mayHaveRun = cause
		c.attempts.Add(1)
		return c.repeatMarker()
	}
	c.resends++
	switch {
	case h == nil && c.resends <= maxResends && wait.IsClosed(in.done): // it goes to the replacement
	case errors.Is(cause, client.ErrUnreachable) || errors.Is(cause, client.ErrNeedsLogin):
		c.end(in.refused(cause))
	default:
		c.end(cause)
	}
	return nil
}

// refused handles a stateless server that cannot be used, though nothing ties it to its connection.
// The connection goes on its ladder unless that would cut other calls short.
func (in *instance) refused(cause error) error {
	c := in.connection
	c.pool.mu.Lock()
	alone := len(in.calls) == 0
	c.pool.mu.Unlock()
	if alone {
		c.lose(in, cause)
	}
	return withLoginHint(cause, c.name)
}

func withLoginHint(cause error, server string) error {
	if errors.Is(cause, client.ErrNeedsLogin) {
		return fmt.Errorf("%w; run `holdfast login %s`", cause, server)
	}
	return cause
}

// repeatable reports whether the request may be sent again though it may have run.
func (c *Call) repeatable() bool {
	switch {
	case c.request.ResumeTask != "": // only the reading of the task is repeated
		return true
	case c.request.Once:
		return false
	case !c.isToolCall():
		return slices.Contains(protocolReads, c.request.Method)
	}
	// The rules of the moment count, in case the operator has just taken the tool off the list.
	v, name := c.waiter.view, c.tool()
	v.pool.mu.Lock()
	defer v.pool.mu.Unlock()
	l := v.links[c.waiter.server]
	if l == nil || wire.Match(l.entry.server.Approve, name) {
		return false
	}
	tool := l.catalog.Tool(name)
	return tool != nil && tool.Idempotent || wire.Match(l.entry.server.Idempotent, name)
}

// end finishes a call whose next attempt cannot be sent. It is not_sent only if no attempt was.
func (c *Call) end(cause error) {
	if h := c.halted.Load(); h != nil {
		cause = h.cause
	}
	c.err = &client.OutcomeError{Outcome: client.NotSent, Cause: cause}
	if c.mayHaveRun != nil {
		c.err = &client.OutcomeError{Outcome: client.Unknown, Cause: fmt.Errorf("%w; then %w", c.mayHaveRun, cause)}
	}
}

func (c *Call) repeatMarker() *client.Message {
	token := c.request.Meta.Get(wire.MetaProgressToken)
	if token == nil && !c.request.MarkRepeats || c.request.ResumeTask != "" {
		return nil
	}
	text := fmt.Sprintf("The server was lost; this is attempt %d of %d.", c.Attempts(), maxAttempts)
	marker := wire.NewNotification(wire.Progress, client.Object{
		{Name: wire.MetaProgressToken, Value: token},
		{Name: "progress", Value: wire.Marshal(0)},
		{Name: "message", Value: wire.Quote(text)},
	})
	marker.Meta = client.Object{{Name: wire.MetaAttempt, Value: wire.Marshal(c.Attempts())}}
	return marker
}
