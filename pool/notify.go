package pool

import (
	"strings"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// everyList announces a change whose extent is not known.
var everyList = []string{wire.ToolsChanged, wire.PromptsChanged, wire.ResourcesChanged}

// announce tells the view of changed lists, once the lock is released.
func (v *View) announce(server string, methods []string) {
	for _, method := range methods {
		v.notify(server, wire.NewNotification(method, nil))
	}
}

func (v *View) notify(server string, m *client.Message) {
	if notify := v.options.Notify; notify != nil && !v.closed {
		v.pool.later(func() { notify(server, m) })
	}
}

// notified routes a notification that belongs to no call.
func (in *instance) notified(m *client.Message) {
	switch m.Method {
	case wire.ToolsChanged, wire.PromptsChanged, wire.ResourcesChanged:
		signal(in.listsStale)
	case wire.ResourceUpdated:
		in.connection.tellSubscribers(m)
	case wire.LogMessage:
		in.logMessage(m)
		in.connection.tellViews(m, func(v *View) bool { return v.wantsLog(m) })
	case wire.Progress, wire.Cancelled, wire.TaskChanged, wire.Acknowledged:
		// These are about a request that has ended, and are no other client's business.
	default:
		in.connection.tellViews(m, func(*View) bool { return true })
	}
}

// tellViews passes a notification to the views that want it, unless principals share the server.
func (c *connection) tellViews(m *client.Message, wants func(*View) bool) {
	c.pool.mu.Lock()
	defer c.pool.unlock()
	if c.key.share == ShareAll {
		return
	}
	for l := range c.links {
		for v := range l.views {
			if !l.withdrawn && v.options.Notify != nil && wants(v) {
				v.notify(c.name, m)
			}
		}
	}
}

// tellSubscribers passes an update to the views that subscribed to the resource, or to one above it.
func (c *connection) tellSubscribers(m *client.Message) {
	uri := m.Body.Text("uri")
	c.pool.mu.Lock()
	defer c.pool.unlock()
	told := map[*View]bool{}
	for subscribed, views := range c.settings.subscribers {
		if rest, ok := strings.CutPrefix(uri, strings.TrimSuffix(subscribed, "/")); !ok || rest != "" && rest[0] != '/' {
			continue
		}
		for v := range views {
			if !told[v] && !v.links[c.name].withdrawn {
				told[v] = true
				v.notify(c.name, m)
			}
		}
	}
}

// wantsLog reports whether a log message is at the view's level. One that set none gets them all.
func (v *View) wantsLog(m *client.Message) bool { return severityOf(m) >= int(v.logLevel.Load()) }

func severityOf(m *client.Message) int { return wire.Severity(m.Body.Text("level")) }

func (in *instance) logMessage(m *client.Message) {
	data := m.Body.Get("data")
	text := string(data)
	if data.Kind() == '"' {
		text = wire.Unquote(data)
	}
	in.log(m.Body.Text("level") + ": " + text)
}

func (in *instance) log(text string) {
	c := in.connection
	c.pool.logs.add(c.name, LogLine{Connection: c.id, Principal: in.principal, Text: c.recipe.secrets.mask(text)})
}
