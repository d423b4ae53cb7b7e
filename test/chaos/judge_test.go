//go:build unix

package chaos

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/holdfast-mcp/holdfast/test/rig"
)

// judge returns the gist of a response, whose tool result is at path.
func (c *call) judge(m rig.Message, path ...any) answer {
	got := c.gist(m, func(more ...any) any { return m.Get(append(path, more...)...) })
	if got == done {
		c.trace("done %s", m.EventID)
	} else {
		c.trace("%s %s: %v", got, m.EventID, m)
	}
	if m.EventID != "" {
		c.Final, c.endEventID = true, m.EventID
	}
	return got
}

func (c *call) gist(m rig.Message, get func(path ...any) any) answer {
	switch outcome, _ := get("_meta", "holdfast/outcome").(string); {
	case m.Err != nil:
		return lost
	case m.Status == http.StatusServiceUnavailable:
		return busy
	case outcome == string(unknown) && strings.Contains(m.Raw, "with the same idempotency key"):
		return lost // it goes on elsewhere
	case outcome != "":
		return answer(outcome)
	case c.Tool == "mirror" && strings.Contains(m.Raw, fmt.Sprintf(exact, c.Key)),
		c.Tool == "refuse" && m.Code() == 404 && m.Get("error", "data", "order") == 7.0,
		get("content", 0, "text") == "done "+c.Key:
		return done
	case m.Status == http.StatusOK && m.Result != nil:
		c.violate(faithful, "got %v", m)
	default:
		c.violate(kept, "got %v", m)
	}
	return lost
}

// observe takes in an event of the call's stream.
func (c *call) observe(m rig.Message) {
	if m.EventID != "" {
		c.trace("event %s", m.EventID)
		if c.lastEventID = m.EventID; c.Acknowledged == "" {
			c.Acknowledged = m.EventID
		}
	}
	progress, ok := m.Get("params", "progress").(float64)
	if !ok {
		return
	}
	text, _ := m.Get("params", "message").(string)
	if m.Get("params", "progressToken") != c.Key || strings.HasPrefix(text, "call-") && text != c.Key {
		c.violate(apart, "it was shown %v", m)
	}
	if progress <= c.progress && c.progress > 0 {
		c.violate(kept, "after progress %v came %v", c.progress, m)
	}
	if m.EventID != "" {
		c.progress = progress
	}
	if text == c.Key {
		skipped, _ := m.Get("params", "_meta", "holdfast/skipped").(float64)
		c.reports += 1 + int(skipped)
	}
	if _, ticket, held := strings.Cut(text, "holdfast approve "); held {
		go c.site.approve(ticket, c.random.IntN(size))
		go c.site.approve(ticket, c.random.IntN(size))
	}
}

// audit asks again for what was acknowledged, after every replica has been replaced.
func (c *call) audit() {
	var again func(context.Context) answer
	switch {
	case c.Style == keyed:
		again = c.sendWithKey
	case c.Acknowledged == "":
		return
	case c.Style == tasked:
		again = c.poll
	default:
		again = func(ctx context.Context) answer {
			c.progress = 0
			return c.resume(ctx, c.Acknowledged)
		}
	}
	c.trace("audit")
	if c.Style == streamed && c.Answer == done && c.reports < steps {
		c.violate(kept, "its stream had %d of %d reports", c.reports, steps)
	}
	final := c.Final
	switch got := c.persist(again); {
	case got == c.Answer || len(c.Violations) > 0:
	case final || got != unknown && c.Answer != unknown && c.Answer != lost:
		c.violate(kept, "its answer changed from %s to %s", c.Answer, got)
	}
	if c.Style != keyed && c.endEventID != "" {
		c.auditEnd()
	}
}

// auditEnd wants nothing to follow the answer in its stream.
func (c *call) auditEnd() {
	client := c.client(c.Principal)
	client.OnMessage = func(m rig.Message) { c.violate(truthful, "after its answer came %v", m) }
	if m := client.Resume(c.endEventID); m.Err == nil && m.Status != http.StatusServiceUnavailable {
		c.violate(kept, "resuming after its answer gave %v", m)
	}
}
