package client

import (
	"slices"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// A question on a shared stream names no call. So that its owner is certain,
// the tools that are known to ask run for one owner at a time, in the order
// of arrival. The methods in this file need Conn.mu.

// maxWaiting bounds the calls that wait for their owner's turn.
const maxWaiting = 8192

// subject names the tool, prompt or resource that x runs, as [Askers] knows it.
// Most calls never need it, so it is read from the parameters on first use.
func (x *exchange) subject() string {
	if x.name == "" {
		name, _ := wire.RoutingName(x.method, x.params)
		x.name = x.method + " " + name
	}
	return x.name
}

func (c *Conn) isAsker(x *exchange) bool {
	known := c.cfg.Askers.known()
	return len(known) > 0 && x.era == SessionEra && x.isWork() && known[x.subject()]
}

func (c *Conn) mustWait(x *exchange) bool {
	return c.isAsker(x) && (len(c.waiting) > 0 || !c.isTurnOf(x.owner))
}

func (c *Conn) isTurnOf(owner string) bool {
	for _, x := range c.running {
		if x.owner != owner && c.isAsker(x) {
			return false
		}
	}
	return true
}

// passTurn lets the longest waiting owner's calls go, if left was the last in their way.
func (c *Conn) passTurn(left *exchange) {
	if len(c.waiting) == 0 || !c.isAsker(left) || !c.isTurnOf(c.waiting[0].owner) {
		return
	}
	owner := c.waiting[0].owner
	c.waiting = slices.DeleteFunc(c.waiting, func(x *exchange) bool {
		if x.owner == owner {
			c.running[x.id] = x
			x.mail.put(letter{due: true})
		}
		return x.owner == owner
	})
}

// work returns the running calls that pass a test, abandoned ones included.
func (c *Conn) work(test func(*exchange) bool) []*exchange {
	var calls []*exchange
	for _, x := range c.running {
		if x.isWork() && test(x) {
			calls = append(calls, x)
		}
	}
	return calls
}

func oneOwner(calls []*exchange) bool {
	return len(calls) > 0 && !slices.ContainsFunc(calls, func(x *exchange) bool { return x.owner != calls[0].owner })
}

// newest returns the likeliest source of a message among one owner's calls: the
// latest that is still wanted, and of those one with no question open. It may be nil.
func newest(calls []*exchange) *exchange {
	var best *exchange
	for _, x := range calls {
		switch {
		case x.abandoned:
		case best == nil, len(x.inquiries) < len(best.inquiries):
			best = x
		case len(x.inquiries) == len(best.inquiries) && x.id > best.id:
			best = x
		}
	}
	return best
}
