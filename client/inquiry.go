package client

import (
	"errors"
	"slices"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// The requests by which a server asks for input.
const (
	methodElicit = "elicitation/create"
	methodSample = "sampling/createMessage"
	methodRoots  = "roots/list"
)

// maxInquiries bounds a server's open requests on one connection.
const maxInquiries = 1024

var (
	errUnknownMethod    = wire.Errorf(wire.CodeMethodNotFound, "Method not found")
	errUncertainOwner   = wire.Errorf(wire.CodeInternal, "The client cannot tell which call this request belongs to")
	errTooManyInquiries = wire.Errorf(wire.CodeInternal, "The client has too many requests open")
	errOrphaned         = wire.Errorf(wire.CodeInternal, "The call that this request belongs to has ended")
)

// inquiry is a request that a server of the session era has made, and that is still open.
type inquiry struct {
	request *Message
	call    *exchange // guarded by Conn.mu
	guessed bool      // only its owner is certain, not which of the owner's calls it belongs to
}

// inquire answers a server's request, or passes it to the call that it belongs to.
func (c *Conn) inquire(m *Message, via *exchange) {
	var refusal *ServerError
	switch {
	case m.Method == "ping":
		c.link.tell(wire.NewResult(m.ID, Object{}), nil)
	case m.Method == methodRoots && c.cfg.Roots != nil:
		c.link.tell(wire.NewResult(m.ID, member("roots", c.cfg.Roots)), nil)
	case m.Method == methodElicit, m.Method == methodSample, m.Method == methodRoots:
		refusal = c.assign(m, via)
	default:
		refusal = errUnknownMethod
	}
	if refusal != nil {
		c.link.tell(wire.NewFailure(m.ID, refusal), nil)
	}
}

func (c *Conn) assign(m *Message, via *exchange) (refusal *ServerError) {
	c.mu.Lock()
	defer c.mu.Unlock()
	q := &inquiry{request: m, guessed: via == nil}
	if q.guessed {
		via = c.findAsker()
	}
	switch {
	case via == nil:
		return errUncertainOwner
	case via.abandoned || c.running[via.id] == nil:
		return errOrphaned
	case len(c.asked) >= maxInquiries || c.asked[string(m.ID)] != nil:
		return errTooManyInquiries
	}
	c.attach(q, via)
	return nil
}

// findAsker returns a call of the only owner that can have asked, or nil. Where
// only one tool can have asked, that is remembered. It needs c.mu.
func (c *Conn) findAsker() *exchange {
	calls := c.work(c.isAsker)
	if len(calls) == 0 {
		calls = c.work(func(*exchange) bool { return true })
	}
	otherTool := func(x *exchange) bool { return x.subject() != calls[0].subject() }
	if len(calls) > 0 && !slices.ContainsFunc(calls, otherTool) {
		c.cfg.Askers.add(calls[0].subject())
	}
	if !oneOwner(calls) {
		return nil
	}
	return newest(calls)
}

// attach needs c.mu.
func (c *Conn) attach(q *inquiry, x *exchange) {
	q.call, c.asked[string(q.request.ID)] = x, q
	x.inquiries = append(x.inquiries, q)
	x.mail.put(letter{message: q.request})
}

// detach closes the inquiry with that id, and returns it if it was open. It needs c.mu.
func (c *Conn) detach(id Raw) *inquiry {
	q := c.asked[string(id)]
	if q != nil {
		delete(c.asked, string(id))
		q.call.inquiries = slices.DeleteFunc(q.call.inquiries, func(other *inquiry) bool { return other == q })
	}
	return q
}

// takeInquiries closes and returns those of x. It needs c.mu.
func (c *Conn) takeInquiries(x *exchange) []*inquiry {
	taken := x.inquiries
	x.inquiries = nil
	for _, q := range taken {
		delete(c.asked, string(q.request.ID))
	}
	return taken
}

// reassign moves the open inquiries of a call that has ended, and so was wrongly
// guessed, to another call of its owner. It returns the rest, and needs c.mu.
func (c *Conn) reassign(ended *exchange) (orphans []*inquiry) {
	for _, q := range c.takeInquiries(ended) {
		siblings := c.work(func(x *exchange) bool { return x.owner == ended.owner })
		if x := newest(siblings); q.guessed && x != nil {
			c.attach(q, x)
		} else {
			orphans = append(orphans, q)
		}
	}
	return orphans
}

func (c *Conn) refuseAll(orphans []*inquiry, p *pass) {
	for _, q := range orphans {
		c.link.tell(wire.NewFailure(q.request.ID, errOrphaned), p)
	}
}

// respond sends the response to an inquiry, unless that has been closed meanwhile.
func (c *Conn) respond(response *Message, p *pass) {
	c.mu.Lock()
	q := c.detach(response.ID)
	c.mu.Unlock()
	if q != nil {
		c.link.tell(response, p)
	}
}

// retract handles a server's notifications/cancelled, which ends one of its
// own requests or, in the stateless era, a subscription.
func (c *Conn) retract(m *Message) {
	id := m.Body.Get("requestId")
	c.mu.Lock()
	q, x := c.detach(id), c.running[parseID(id)]
	if q != nil {
		q.call.mail.put(letter{message: m})
	}
	c.mu.Unlock()
	if q == nil && x != nil && x.method == methodListen {
		c.fail(x, true, errors.New("the server ended the subscription"))
	}
}
