package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wait"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	methodListen = "subscriptions/listen"

	// maxSubscriptions bounds a stateless server's resource subscriptions, each of which is a stream.
	maxSubscriptions = 1000
)

// lists are those whose changes a server can announce.
var lists = []struct{ capability, filter, notification string }{
	{"tools", "toolsListChanged", wire.ToolsChanged},
	{"prompts", "promptsListChanged", wire.PromptsChanged},
	{"resources", "resourcesListChanged", wire.ResourcesChanged},
}

// listeners are the subscriptions/listen requests that a connection keeps open.
type listeners struct {
	crew crew

	mu        sync.Mutex
	resources map[string]*listener // by URI; guarded by mu
}

// listener is one subscription, through all its reopenings.
type listener struct {
	stop    context.CancelFunc
	settled chan struct{} // closed when the first try is acknowledged or has failed
	err     error         // of that try
}

// Subscribe asks for a resource's notifications/resources/updated, which go to [Config.OnNotification].
func (c *Conn) Subscribe(ctx context.Context, uri string) error {
	params := member("uri", wire.Quote(uri))
	if c.subscribesByRequest() {
		_, err := c.ask(ctx, "resources/subscribe", params)
		return err
	}
	l, err := c.resourceListener(uri, func() { c.notify(wire.NewNotification(wire.ResourceUpdated, params)) })
	if err != nil {
		return &OutcomeError{Outcome: NotSent, Cause: err}
	}
	select {
	case <-l.settled:
		err = l.err
	case <-ctx.Done():
		return ctx.Err()
	}
	if err != nil {
		c.dropListener(uri)
	}
	return err
}

// Unsubscribe undoes Subscribe.
func (c *Conn) Unsubscribe(ctx context.Context, uri string) error {
	if c.subscribesByRequest() {
		_, err := c.ask(ctx, "resources/unsubscribe", member("uri", wire.Quote(uri)))
		return err
	}
	c.dropListener(uri)
	return nil
}

func (c *Conn) resourceListener(uri string, onGap func()) (*listener, error) {
	ls := &c.listeners
	ls.mu.Lock()
	defer ls.mu.Unlock()
	switch {
	case ls.resources[uri] != nil:
		return ls.resources[uri], nil
	case len(ls.resources) >= maxSubscriptions:
		return nil, fmt.Errorf("a connection holds at most %d subscriptions", maxSubscriptions)
	case ls.resources == nil:
		ls.resources = map[string]*listener{}
	}
	ls.resources[uri] = c.listen(member("resourceSubscriptions", wire.Marshal([]string{uri})), onGap)
	return ls.resources[uri], nil
}

func (c *Conn) dropListener(uri string) {
	ls := &c.listeners
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l := ls.resources[uri]; l != nil {
		l.stop()
		delete(ls.resources, uri)
	}
}

// listenForChanges subscribes to a stateless server's lists. It waits a little
// for the acknowledgement, so that no change falls between that and the first listing.
func (c *Conn) listenForChanges(ctx context.Context) {
	var filter Object
	for _, list := range lists {
		if capability(c.server.Capabilities, list.capability, "listChanged") != nil {
			filter = filter.With(list.filter, Raw("true"))
		}
	}
	if filter == nil || c.cfg.OnNotification == nil {
		return
	}
	select {
	case <-c.listen(filter, c.announceGap).settled:
	case <-ctx.Done():
	case <-time.After(streamWait):
	}
}

// announceGap reports every list as changed, after a time in which the server could not have said so.
func (c *Conn) announceGap() {
	for _, list := range lists {
		if capability(c.server.Capabilities, list.capability, "listChanged") != nil {
			c.notify(wire.NewNotification(list.notification, nil))
		}
	}
}

// listen keeps a subscription open until it is stopped or the connection ends.
// onGap is called each time that it has been reopened.
func (c *Conn) listen(filter Object, onGap func()) *listener {
	ctx, stop := context.WithCancel(c.open)
	l := &listener{stop: stop, settled: make(chan struct{})}
	settle := func(err error) (first bool) {
		if first = !wait.IsClosed(l.settled); first {
			l.err = err
			close(l.settled)
		}
		return first
	}
	onNotification := func(m *Message) {
		if m.Method != wire.Acknowledged {
			c.notify(m)
		} else if !settle(nil) {
			onGap()
		}
	}
	request := Request{Method: methodListen, Params: member("notifications", filter.Raw()), Limits: Relay}
	started := c.listeners.crew.spawn(func() {
		for pace := new(backoff); ; {
			opened := time.Now()
			_, err := c.Do(ctx, request, Host{Notify: onNotification})
			settle(err)
			refusal, refused := errors.AsType[*ServerError](err)
			if refused && refusal.Code == wire.CodeMethodNotFound || !wait.Sleep(ctx, pace.after(opened)) {
				return
			}
		}
	})
	if !started {
		settle(&OutcomeError{Outcome: NotSent, Cause: c.Err()})
	}
	return l
}
