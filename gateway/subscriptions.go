package gateway

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-mcp/holdfast/internal/calls"
	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// The most resources and tasks that one session or one subscriptions/listen may follow, and the longest URI.
const (
	mostSubscriptions = 1000
	longestURI        = 8 << 10
)

var errTooManySubscriptions = invalidParams("Invalid params: at most %d subscriptions are allowed, with URIs of at most %d bytes", mostSubscriptions, longestURI)

func (x *exchange) subscribe(ctx context.Context) error {
	s, uri := x.peer.session, x.request.Body.Text("uri")
	if len(uri) > longestURI || len(s.settings.Load().Subscriptions) >= mostSubscriptions {
		return errTooManySubscriptions
	}
	x.learnRoots(ctx)
	wanted, err := x.subscribeOn(ctx, s.view, uri)
	if err == nil {
		err = s.change(ctx, func(to *settings) {
			if !slices.Contains(to.Subscriptions, wanted) {
				to.Subscriptions = append(to.Subscriptions, wanted)
			}
		})
	}
	if err != nil {
		return err
	}
	return x.acknowledge(ctx)
}

func (x *exchange) subscribeOn(ctx context.Context, view *pool.View, uri string) (subscription, error) {
	to, err := x.routeResource(ctx, uri)
	if err == nil {
		err = view.Subscribe(ctx, to.server, uri)
	}
	return subscription{to.server, uri}, err
}

func (x *exchange) unsubscribe(ctx context.Context) error {
	s, uri := x.peer.session, x.request.Body.Text("uri")
	unwanted := func(sub subscription) bool { return sub.URI == uri }
	for _, sub := range s.settings.Load().Subscriptions {
		if unwanted(sub) {
			_ = s.view.Unsubscribe(ctx, sub.Server, uri) // the view passes no more on, whatever the server says
		}
	}
	if err := s.change(ctx, func(to *settings) { to.Subscriptions = slices.DeleteFunc(to.Subscriptions, unwanted) }); err != nil {
		return err
	}
	return x.acknowledge(ctx)
}

// A filter is what a subscriptions/listen asks for, and what its acknowledgement grants.
type filter struct {
	Tools     bool     `json:"toolsListChanged,omitzero"`
	Prompts   bool     `json:"promptsListChanged,omitzero"`
	Resources bool     `json:"resourcesListChanged,omitzero"`
	URIs      []string `json:"resourceSubscriptions,omitzero"`
	TaskIDs   []string `json:"taskIds,omitzero"`
}

func (f filter) passes(method string) bool {
	return method == wire.ResourceUpdated || // the view passes on only those that it has subscribed to
		f.Tools && method == wire.ToolsChanged || f.Prompts && method == wire.PromptsChanged || f.Resources && method == wire.ResourcesChanged
}

// listen is a stateless client's stream of notifications.
func (x *exchange) listen(ctx context.Context) error {
	var asked filter
	if err := wire.Unmarshal(x.request.Body.Get("notifications"), &asked); err != nil {
		return invalidParams("Invalid params: notifications must be a filter")
	}
	if len(asked.URIs)+len(asked.TaskIDs) > mostSubscriptions || slices.ContainsFunc(asked.URIs, func(uri string) bool { return len(uri) > longestURI }) {
		return errTooManySubscriptions
	}
	if err := x.g.admit(x.peer.meter, time.Now()); err != nil {
		return err
	}
	x.peer.meter.inFlight.Add(1)
	defer x.peer.meter.inFlight.Add(-1)

	box := newInbox(x.g.config.Load().Limits.StreamBytes)
	view := x.peer.newView(x.peer.version, x.peer.capabilities, pool.ViewOptions{Notify: func(server string, m *wire.Message) {
		if asked.passes(m.Method) && x.peer.sees(x.principal, server) {
			box.put(m)
		}
	}})
	defer view.Close()
	granted, tasks, err := x.grant(ctx, view, asked)
	if err != nil {
		return err
	}

	var sending sync.Mutex
	send := func(m *wire.Message) error {
		sending.Lock()
		defer sending.Unlock()
		return x.out.send("", withMeta(m, wire.MetaSubscriptionID, x.request.ID))
	}
	open, stop := x.whileWelcome(ctx)
	defer stop()
	group, open := errgroup.WithContext(open)
	_ = send(wire.NewNotification(wire.Acknowledged, wire.Object{{Name: "notifications", Value: wire.Marshal(granted)}}))
	group.Go(func() error { return box.drain(open, send) })
	for call, state := range tasks {
		group.Go(func() error { return x.g.watchTask(open, call, state, send) })
	}
	_ = group.Wait() // whatever ended it, the client listens again
	if ctx.Err() == nil {
		x.reply("", withMeta(wire.NewResult(nil, nil), wire.MetaSubscriptionID, x.request.ID))
	}
	return nil
}

// grant subscribes to what it can, and returns that with the present state of each task.
func (x *exchange) grant(ctx context.Context, view *pool.View, asked filter) (filter, map[*calls.Call]calls.State, error) {
	granted, tasks := asked, map[*calls.Call]calls.State{}
	granted.URIs, granted.TaskIDs = nil, nil
	for _, id := range asked.TaskIDs {
		call, state, err := x.findTask(ctx, id)
		if err != nil && !errors.Is(err, errNoTask) {
			return granted, nil, err
		}
		if err == nil && !slices.Contains(granted.TaskIDs, id) {
			granted.TaskIDs, tasks[call] = append(granted.TaskIDs, id), state
		}
	}
	if asked.Tools || asked.Prompts || asked.Resources {
		for _, server := range x.servers(nil) {
			view.Known(server) // a view hears only of the servers that it has looked at
		}
	}
	for _, uri := range asked.URIs {
		if _, err := x.subscribeOn(ctx, view, uri); err == nil {
			granted.URIs = append(granted.URIs, uri)
		}
	}
	return granted, tasks, nil
}
