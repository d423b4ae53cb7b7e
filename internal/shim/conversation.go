package shim

import (
	"bytes"
	"slices"
	"strconv"
	"sync"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const listen = "subscriptions/listen"

// A conversation is what the client and its daemons have said that still matters.
type conversation struct {
	mu       sync.Mutex          // guards every field; never held during I/O
	serial   int                 // orders requests, and numbers questions
	requests map[string]*request // the client's that are unanswered, by id
	// questions holds the daemon's id of each open question, by the id that the client saw.
	// Each daemon numbers its questions afresh, so a late answer could otherwise fit a new one.
	questions map[string]wire.Raw
	session   session
	stopping  bool // the present daemon has said so
}

// A request is one of the client's that has no answer yet.
type request struct {
	*wire.Message
	line      []byte
	serial    int
	delivered bool // to the present daemon, for all that the shim knows
	losses    int  // how many daemons went while it waited
	listening bool // it is a listen, and has been acknowledged
}

func newConversation() *conversation {
	return &conversation{requests: map[string]*request{}, questions: map[string]wire.Raw{}}
}

// fromClient returns the line to send in place of the client's, or nil, and the requests in it.
func (c *conversation) fromClient(line []byte) (send []byte, requests []*request) {
	send = c.edit(line, func(m *wire.Message, line []byte) []byte {
		switch {
		case m.Kind == wire.Request:
			c.serial++
			r := &request{Message: m, line: line, serial: c.serial}
			c.requests[string(m.ID)] = r
			requests = append(requests, r)
		case m.IsResponse():
			id, open := c.questions[string(m.ID)]
			if !open {
				return nil
			}
			delete(c.questions, string(m.ID))
			m.ID = id
			return m.Append(nil)
		case m.Method == wire.Cancelled:
			delete(c.requests, string(m.Body.Get("requestId")))
		case m.Method == wire.Initialized:
			c.session.initialized = true
		}
		return line
	})
	return send, requests
}

// fromDaemon returns what to give the client in place of the daemon's line, or nil.
func (c *conversation) fromDaemon(line []byte) []byte {
	return c.edit(line, func(m *wire.Message, line []byte) []byte {
		switch {
		case m.IsResponse():
			return c.answer(m, line)
		case m.Kind == wire.Request:
			c.serial++
			id := strconv.Itoa(c.serial)
			c.questions[id], m.ID = m.ID.Clone(), wire.Raw(id)
			return m.Append(nil)
		case m.Method == wire.Cancelled:
			return c.withdraw(m)
		case m.Method == wire.Acknowledged:
			return c.acknowledge(m, line)
		case m.Method == Stopping:
			c.stopping = true
			return nil
		}
		return line
	})
}

// edit passes each message of a line through change, under the lock. What is no
// message stays as it is, for its receiver to refuse.
func (c *conversation) edit(line []byte, change func(m *wire.Message, line []byte) []byte) []byte {
	one := func(line []byte) []byte {
		m, err := wire.ParseFromServer(line)
		if err != nil {
			return line
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		return change(m, line)
	}
	if !wire.IsBatch(line) {
		return one(line)
	}
	parts, err := wire.SplitBatch(line)
	if err != nil {
		return line
	}
	var kept [][]byte
	for _, part := range parts {
		if part = one(part); part != nil {
			kept = append(kept, part)
		}
	}
	if kept == nil {
		return nil
	}
	return slices.Concat([]byte("["), bytes.Join(kept, []byte(",")), []byte("]"))
}

func (c *conversation) answer(m *wire.Message, line []byte) []byte {
	r := c.requests[string(m.ID)]
	switch {
	case r == nil && isReplayID(m.ID):
		return nil
	case r == nil:
		return line
	case r.listening && m.Kind == wire.Result:
		return nil // a daemon that stops ends its listens, and the next one gets them
	case m.Kind == wire.Result:
		c.session.record(r.Message, m)
	}
	delete(c.requests, string(m.ID))
	return line
}

// withdraw passes on that the daemon no longer needs the answer to a question.
func (c *conversation) withdraw(m *wire.Message) []byte {
	for shown, id := range c.questions {
		if bytes.Equal(id, m.Body.Get("requestId")) {
			delete(c.questions, shown)
			m.Body = m.Body.With("requestId", wire.Raw(shown))
			return m.Append(nil)
		}
	}
	return nil
}

// acknowledge passes on a listen's first acknowledgement. A later daemon's becomes
// the news that each list may have changed while nobody listened.
func (c *conversation) acknowledge(m *wire.Message, line []byte) []byte {
	r := c.requests[string(m.Meta.Get(wire.MetaSubscriptionID))]
	if r == nil {
		return line
	}
	if !r.listening {
		r.listening = true
		return line
	}
	var lines []byte
	for _, list := range lists {
		if isTrue(m.Body.Object("notifications").Get(list + "ListChanged")) {
			changed := listChanged(list)
			changed.Meta = m.Meta
			lines = wire.AppendLine(lines, changed)
		}
	}
	return bytes.TrimSuffix(lines, []byte("\n"))
}

func (c *conversation) delivered(requests ...*request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range requests {
		r.delivered = true
	}
}

func (c *conversation) draining() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stopping
}

// waiting reports whether the client is owed an answer. A listen is owed none.
func (c *conversation) waiting() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.requests {
		if !r.listening {
			return true
		}
	}
	return false
}
