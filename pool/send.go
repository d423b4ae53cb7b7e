package pool

import (
	"context"
	"fmt"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

func (c *Call) needsPermit() bool {
	return c.waiter.view.options.Permit != nil && c.isToolCall() && c.request.ResumeTask == ""
}

// connect waits for the server, asks the Permit hook, and sends an attempt.
func (c *Call) connect(ctx context.Context) error {
	v := c.waiter.view
	v.pool.mu.Lock()
	if c.abort == nil && c.halted.Load() == nil {
		c.abort = make(chan struct{})
		c.waiter.abort = c.abort
	}
	v.pool.mu.Unlock()

	var permitted *instance // a permission is for one instance, and lapses with it
	for {
		var ready *instance
		admitted := false
		err := c.waiter.await(ctx, func(l *link) (done bool, err error) {
			if c.halted.Load() != nil {
				return false, errAborted
			}
			if ready = l.connection.ready(); c.needsPermit() && ready != permitted {
				return ready != nil, c.checkFilters(l)
			}
			admitted, err = c.admit(l)
			return admitted, err
		})
		if err != nil {
			return err
		}
		if admitted {
			c.send()
			return nil
		}
		attempt := Attempt{Server: c.waiter.server, Tool: c.tool(), Arguments: c.request.Params.Get("arguments"), Number: c.Attempts()}
		if err := v.options.Permit(ctx, attempt); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return fmt.Errorf("the call was denied: %w", err)
		}
		permitted = ready
	}
}

// admit claims a place on the link's instance, if that is ready. The pool's lock is held.
func (c *Call) admit(l *link) (bool, error) {
	if err := c.checkFilters(l); err != nil {
		return false, err
	}
	if l.connection.stateLost && c.isToolCall() {
		l.connection.stateLost = false
		return false, fmt.Errorf("this session's server %q was replaced, and %w; set it up again", c.waiter.server, ErrStateLost)
	}
	in := l.connection.ready()
	if in == nil {
		return false, nil
	}
	in.admit(c, l.entry.server.callTimeout())
	return true, nil
}

func (c *Call) checkFilters(l *link) error {
	if s := l.entry.server; s.filters() && c.isToolCall() {
		if tool := c.tool(); l.catalog.Tool(tool) == nil && !s.offers(tool) {
			return fmt.Errorf("%w: %q", ErrUnknownTool, tool)
		}
	}
	return nil
}

// send starts the attempt that was admitted.
func (c *Call) send() {
	request := c.request.Request
	if c.instance.key.share == ShareAll && request.Capabilities != nil {
		capabilities, _ := wire.ParseObject(request.Capabilities)
		request.Capabilities = capabilities.Without(questionCapabilities...).Raw()
	}
	operation := c.instance.conn.Start(request)
	c.operation.Store(operation)
	if h := c.halted.Load(); h != nil {
		h.apply(operation)
	}
}
