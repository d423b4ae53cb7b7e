package shim

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/calls"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// maxLosses keeps a request that brings its daemon down from doing so for ever.
const maxLosses = 3

var errDaemonLost = errors.New("holdfast's daemon stopped before it answered")

// repeatable holds the requests that do no harm when they run twice.
var repeatable = []string{
	"initialize", "server/discover", "ping", "completion/complete", "tasks/get",
	"tools/list", "prompts/list", "prompts/get", "resources/list", "resources/templates/list", "resources/read",
	"logging/setLevel", "resources/subscribe", "resources/unsubscribe", listen,
}

// interrupt settles what cannot be carried over from a daemon that has gone, and
// returns what to tell the client. The other requests stay, as the backlog.
func (c *conversation) interrupt() (news []*wire.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id := range c.questions {
		news = append(news, wire.NewNotification(wire.Cancelled, wire.Object{
			{Name: "requestId", Value: wire.Raw(id)},
			{Name: "reason", Value: wire.Quote(errDaemonLost.Error())},
		}))
	}
	clear(c.questions)
	c.stopping = false

	for _, r := range c.inOrder() {
		r.losses++
		mayResend := !r.delivered || slices.Contains(repeatable, r.Method)
		if !r.listening && (!mayResend || r.losses >= maxLosses) {
			news = append(news, c.giveUp(r, errDaemonLost))
		}
	}
	return news
}

// abandon answers the backlog when no daemon can be had. Listens go on waiting for one.
func (c *conversation) abandon(cause error) (answers []*wire.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.inOrder() {
		if !r.listening {
			answers = append(answers, c.giveUp(r, cause))
		}
	}
	return answers
}

func (c *conversation) giveUp(r *request, cause error) *wire.Message {
	delete(c.requests, string(r.ID))
	outcome := client.NotSent
	if r.delivered {
		outcome = client.Unknown
	}
	answer := calls.Substitute(r.Method, &client.OutcomeError{Outcome: outcome, Cause: cause})
	answer.ID = r.ID
	if answer.Kind == wire.Result && r.Meta.Get(wire.MetaVersion) != nil {
		answer.Body = answer.Body.WithDefault("resultType", wire.Quote("complete"))
	}
	return answer
}

// backlog returns the requests that a new daemon must be given, oldest first.
func (c *conversation) backlog() []*request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.inOrder()
}

func (c *conversation) inOrder() []*request {
	return slices.SortedFunc(maps.Values(c.requests), func(a, b *request) int { return cmp.Compare(a.serial, b.serial) })
}

// needsDaemon reports whether the client would miss something until its next request.
func (c *conversation) needsDaemon() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.requests {
		// Lists do not change while nothing runs, but resources and tasks do.
		watched := r.Body.Object("notifications").Without("toolsListChanged", "promptsListChanged", "resourcesListChanged")
		if !r.listening || slices.ContainsFunc(watched, func(m wire.Member) bool { return string(m.Value) != "[]" }) {
			return true
		}
	}
	return len(c.session.subscriptions) > 0
}
