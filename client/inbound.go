package client

import "github.com/holdfast-mcp/holdfast/internal/wire"

// receive takes one line or event from the server, and owns its bytes. via is
// the exchange on whose own stream it came, or nil for a stream that all share.
func (c *Conn) receive(data []byte, via *exchange) {
	if m, err := wire.ParseFromServer(data); err == nil {
		c.route(m, via)
		return
	}
	c.salvage(data, via)
	wire.Free(data)
}

func (c *Conn) route(m *Message, via *exchange) {
	switch {
	case m.Kind == wire.Request:
		c.inquire(m, via)
	case m.Kind == wire.Notification:
		c.routeNotification(m, via)
	case wire.IsID(m.ID):
		c.conclude(parseID(m.ID), letter{message: m})
	case via != nil:
		c.conclude(via.id, letter{message: m})
	default:
		c.unaddressed(m)
	}
}

func (c *Conn) routeNotification(m *Message, via *exchange) {
	subscription := m.Meta.Get(wire.MetaSubscriptionID)
	switch {
	case m.Method == wire.Progress:
		c.deliver(parseID(m.Body.Get(wire.MetaProgressToken)), m)
	case m.Method == wire.Cancelled:
		c.retract(m)
	case subscription != nil:
		c.deliver(parseID(subscription), m)
	case via != nil && (via.method == methodListen || !concernsAll(m.Method)):
		c.deliver(via.id, m)
	case m.Method == wire.LogMessage:
		c.routeLog(m)
	default:
		c.notify(m)
	}
}

// concernsAll reports whether a notification is about the server, even when it comes on a call's stream.
func concernsAll(method string) bool {
	switch method {
	case wire.ToolsChanged, wire.PromptsChanged, wire.ResourcesChanged, wire.ResourceUpdated:
		return true
	}
	return false
}

func (c *Conn) deliver(id int64, m *Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if x := c.running[id]; x != nil && !x.abandoned {
		x.mail.put(letter{message: m})
	}
}

// routeLog gives a log message that names no call to the only client that has calls running.
func (c *Conn) routeLog(m *Message) {
	c.mu.Lock()
	calls := c.work(func(x *exchange) bool { return x.logs })
	certain := oneOwner(calls)
	if x := newest(calls); certain && x != nil {
		x.mail.put(letter{message: m})
	}
	c.mu.Unlock()
	if !certain {
		c.notify(m)
	}
}
