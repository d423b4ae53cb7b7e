package client

import (
	"errors"
	"fmt"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// maxLogLine is how much of one line goes to [Config.OnLog].
const maxLogLine = 8 << 10

// receive takes one line or event from the server, and owns its bytes. via is
// the exchange on whose own stream it came, or nil for a stream that all share.
func (c *Conn) receive(data []byte, via *exchange) {
	m, err := wire.ParseFromServer(data)
	if err == nil {
		c.route(m, via)
		return
	}
	if batch := parseBatch(data); batch != nil {
		for _, m := range batch {
			c.route(m, via)
		}
		return
	}
	if id, response := wire.SalvageID(data); response && !errors.Is(err, wire.ErrNotMessage) {
		c.conclude(parseID(id), letter{cause: unreadable(err), sent: true})
	}
	c.log(string(data[:min(len(data), maxLogLine)]))
	wire.Free(data)
}

// parseBatch returns nil unless data is an array of nothing but messages.
func parseBatch(data []byte) []*Message {
	if !wire.IsBatch(data) {
		return nil
	}
	elements, _ := wire.SplitBatch(data)
	var batch []*Message
	for _, element := range elements {
		m, err := wire.ParseFromServer(element)
		if err != nil {
			return nil
		}
		batch = append(batch, m)
	}
	return batch
}

// unreadable words a syntax error without its path, which would quote the result.
func unreadable(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		err = inner
	}
	return fmt.Errorf("the server's answer is not valid JSON: %w", err)
}

// skipped deals with a message that was too large. It returns an error if that
// was an answer to nobody knows what, since then no call can trust the stream.
func (c *Conn) skipped(tooLarge *wire.TooLargeError) error {
	id, response := wire.SalvageID(tooLarge.Ends)
	switch {
	case !response:
		c.log("skipped a line of the server's output: " + tooLarge.Error())
	case id == nil:
		return tooLarge
	default:
		c.conclude(parseID(id), letter{cause: tooLarge, sent: true})
	}
	return nil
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
		c.log("the server answered no request with " + string(m.RawBody()))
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
