package client

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// A call that was given up may go on at the server, and ask or log. It stays a
// possible owner of such messages, so that no other client is taken for one,
// until the server answers it or this long has passed.
const (
	lingerRefused   = time.Second // its open question was refused, which ends a tool
	lingerCancelled = 10 * time.Second
	lingerClosed    = time.Minute
)

// exchange is one JSON-RPC request and the wait for its response. An operation makes one or more.
type exchange struct {
	id      int64
	era     Era
	method  string
	params  Object
	owner   string
	logs    bool // whether the server may send log messages for it
	headers []HeaderParam
	pass    *pass
	mail    *mailbox
	company int // how many others were running when it was enlisted

	// Guarded by Conn.mu.
	name      string // see subject
	abandoned bool
	inquiries []*inquiry

	// The link's own.
	end      int64 // in a stream, the offset just past the request's closing brace; guarded by outbox.mu
	delivery delivery
	hangUp   context.CancelFunc
}

func (x *exchange) rawID() Raw { return strconv.AppendInt(nil, x.id, 10) }

// parseID reads back an id or progress token, which some servers return in quotes.
func parseID(id Raw) int64 {
	n, _ := strconv.ParseInt(string(bytes.Trim(id, `"`)), 10, 64)
	return n
}

// isWork reports whether the request runs the server's own code, which may ask and log.
func (x *exchange) isWork() bool {
	return x.method == "tools/call" || x.method == "prompts/get" || x.method == "resources/read"
}

// enlist gives x its id. If it may not be sent now, its mailbox gets a letter when it may.
func (c *Conn) enlist(x *exchange) (now bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open.Err() != nil {
		return false, c.Err()
	}
	c.lastID++
	x.id, x.company = c.lastID, len(c.running)
	if c.mustWait(x) {
		if len(c.waiting) >= maxWaiting {
			return false, errors.New("too many calls are waiting for a tool that asks questions")
		}
		c.waiting = append(c.waiting, x)
		return false, nil
	}
	c.running[x.id] = x
	return true, nil
}

// conclude posts the last letter of the exchange with that id, if it is running.
func (c *Conn) conclude(id int64, last letter) {
	c.mu.Lock()
	x := c.running[id]
	if x == nil {
		c.mu.Unlock()
		return
	}
	delete(c.running, id)
	orphans := c.reassign(x)
	c.passTurn(x)
	if !x.abandoned {
		x.mail.put(last) // after which the caller may reuse the bytes of x.params
	}
	c.mu.Unlock()
	c.refuseAll(orphans, x.pass)
}

// fail ends an exchange that will get no answer. sent is false only with proof that it did not run.
func (c *Conn) fail(x *exchange, sent bool, cause error) {
	c.conclude(x.id, letter{cause: cause, sent: sent})
}

func (c *Conn) awaits(x *exchange) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.running[x.id] != nil && !x.abandoned
}

// failAll ends every exchange of a connection that has ended.
func (c *Conn) failAll(sent func(*exchange) bool) {
	c.mu.Lock()
	for _, x := range c.waiting {
		x.mail.put(letter{cause: c.Err()})
	}
	c.waiting = nil
	running := slices.Collect(maps.Values(c.running))
	c.mu.Unlock()
	for _, x := range running {
		c.fail(x, sent(x), c.Err())
	}
	c.settle()
}

// abandon stops waiting for x, and reports whether the server may have it. If
// there is a reason, the server is asked to stop.
func (c *Conn) abandon(x *exchange, reason string) (sent bool) {
	c.mu.Lock()
	x.abandoned, x.name, x.params = true, x.subject(), nil // it may linger, and the parameters are the caller's
	_, running := c.running[x.id]
	if i := slices.Index(c.waiting, x); i >= 0 {
		c.waiting = slices.Delete(c.waiting, i, i+1)
		c.passTurn(x)
	}
	orphans := c.takeInquiries(x)
	c.mu.Unlock()

	sent = c.link.withdraw(x)
	if !running {
		return sent
	}
	// Over HTTP, hanging up is how a stateless server is told.
	if sent && reason != "" && (x.era == SessionEra || x.hangUp == nil) {
		params := member("requestId", x.rawID()).With("reason", wire.Quote(reason))
		c.link.tell(wire.NewNotification(wire.Cancelled, params), x.pass)
	}
	c.refuseAll(orphans, x.pass)

	forget := func() { c.conclude(x.id, letter{}) }
	switch {
	case !sent || !x.isWork() || !x.logs:
		forget()
	case len(orphans) > 0:
		time.AfterFunc(lingerRefused, forget)
	case reason != "":
		time.AfterFunc(lingerCancelled, forget)
	default:
		time.AfterFunc(lingerClosed, forget)
	}
	return sent
}

// isIdleBut reports whether nothing is awaited, except perhaps x.
func (c *Conn) isIdleBut(x *exchange) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, other := range c.running {
		if other != x && !other.abandoned {
			return false
		}
	}
	return true
}

// spareID returns an id for a request whose response is of no interest.
func (c *Conn) spareID() Raw {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastID++
	return strconv.AppendInt(nil, c.lastID, 10)
}
