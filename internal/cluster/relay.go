package cluster

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// A relay is the home's end of a forwarded connection. It passes requests to a
// view of the pool, and all that comes back to the tunnel, as they are. Policy,
// approvals and repeats are the business of the replica that owns the call.
type relay struct {
	tunnel *tunnel
	server string
	view   *pool.View
	gate   *gate
	out    *sender

	mu    sync.Mutex // guards calls, and is held while one begins
	calls map[int64]*pool.Call
}

// serve runs a relay until its tunnel ends.
func serve(t *tunnel, root *pool.View, p pool.Placement, g *gate) {
	g.relays.Add(1)
	defer g.relays.Add(-1)
	r := &relay{tunnel: t, server: p.Server, gate: g, out: newSender(t), calls: map[int64]*pool.Call{}}
	r.view = root.Child(pool.ViewOptions{
		Principal: p.Principal, Session: p.Session, Era: p.Era, Capabilities: p.Capabilities, Roots: p.Roots,
		Notify: func(server string, m *client.Message) {
			if server == p.Server {
				r.out.announce(m)
			}
		},
	})
	defer r.view.Close()

	var running sync.WaitGroup
	defer running.Wait()
	defer t.Close()
	running.Go(func() { r.out.run(g.closed, r.farewell) })
	for lines := wire.NewLineReader(t, math.MaxInt32); ; { // the other replica applies the limit
		line, err := lines.Next()
		if err != nil {
			return
		}
		m, err := wire.ParseFromServer(line)
		if err != nil {
			return
		}
		if work := r.receive(m); work != nil {
			running.Go(work)
		}
	}
}

// receive does what must keep the order of the messages, and returns the rest.
func (r *relay) receive(m *wire.Message) (work func()) {
	switch {
	case m.IsResponse():
		r.answer(m)
	case m.Method == wire.Cancelled:
		if call := r.call(number(string(m.Body.Get("requestId")))); call != nil {
			call.Cancel(m.Body.Text("reason"))
		}
	case m.Kind == wire.Request:
		return r.request(number(string(m.ID)), m)
	}
	return nil
}

func (r *relay) request(id int64, m *wire.Message) (work func()) {
	if handle := r.ownMethod(m); handle != nil {
		return func() {
			result, err := handle(r.tunnel.ctx)
			r.conclude(id, wire.Reply(nil, wire.Result, result), err)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.gate.enter() {
		return nil // the farewell will send it on to the next home
	}
	call := r.view.Start(r.server, pool.Request{
		Once:   true, // the owner repeats
		Method: m.Method, Params: m.Body, Meta: m.Meta.Without(wire.MetaOwner),
		Owner:        r.tunnel.peer + " " + m.Meta.Text(wire.MetaOwner),
		Capabilities: m.Meta.Get(wire.MetaCapabilities),
		LogLevel:     m.Meta.Text(wire.MetaLogLevel),
		Limits:       client.Relay,
	})
	r.calls[id] = call
	return func() {
		defer r.gate.leave()
		reply, err := r.follow(id, call)
		r.conclude(id, reply, err)
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.calls, id)
	}
}

// ownMethod returns the handler of a request that is about the connection, which
// the pool shares with other views, or nil for one that goes to the server.
func (r *relay) ownMethod(m *wire.Message) func(context.Context) (wire.Raw, error) {
	empty := wire.Raw("{}")
	switch m.Method {
	case wire.DescribeServer:
		return r.describe
	case "ping", "server/discover":
		return func(context.Context) (wire.Raw, error) { return empty, nil }
	case "logging/setLevel":
		return func(ctx context.Context) (wire.Raw, error) {
			return empty, r.view.SetLogLevel(ctx, m.Body.Text("level"))
		}
	case "resources/subscribe":
		return func(ctx context.Context) (wire.Raw, error) {
			return empty, r.view.Subscribe(ctx, r.server, m.Body.Text("uri"))
		}
	case "resources/unsubscribe":
		return func(ctx context.Context) (wire.Raw, error) {
			return empty, r.view.Unsubscribe(ctx, r.server, m.Body.Text("uri"))
		}
	}
	return nil
}

func (r *relay) describe(ctx context.Context) (wire.Raw, error) {
	catalog, err := r.view.Catalog(ctx, r.server)
	if err != nil {
		return nil, err
	}
	return wire.Marshal(catalog.Server), nil
}

// follow passes on a call's events, and returns its end.
func (r *relay) follow(id int64, call *pool.Call) (*wire.Message, error) {
	for envelope := (wire.Envelope{Call: id}); ; {
		event, err := call.Next(r.tunnel.ctx)
		switch {
		case err != nil:
			call.Cancel("the replica that made the call is gone") // if it has not ended
			return nil, err
		case event.Reply != nil:
			return event.Reply, nil
		case event.Challenge != nil && event.Challenge.Result != nil:
			call.Close() // the next round comes as a request of its own
			return event.Challenge.Result, nil
		case event.Challenge != nil:
			for key, question := range event.Challenge.Questions {
				m := wire.NewRequest(questionID(id, key), question.Method, nil)
				m.SetBody(question.Params)
				r.out.send(envelope, m)
			}
		case event.Notification != nil:
			m := event.Notification
			if m.Method == wire.Cancelled { // the server withdraws a question
				m.Body = m.Body.With("requestId", questionID(id, m.Body.Text("requestId")))
			}
			r.out.send(envelope, m)
		}
	}
}

func (r *relay) conclude(id int64, reply *wire.Message, err error) {
	if refusal, ok := errors.AsType[*client.ServerError](err); ok && !errors.Is(err, client.ErrNotSent) && !errors.Is(err, client.ErrUnknown) {
		reply, err = wire.NewFailure(nil, refusal), nil
	}
	if err == nil {
		reply.ID = strconv.AppendInt(nil, id, 10)
		r.out.send(wire.Envelope{Call: id}, reply)
		return
	}
	loss := &wire.Loss{MayHaveRun: true, Cause: err.Error()}
	if outcome, ok := errors.AsType[*client.OutcomeError](err); ok && outcome.Cause != nil {
		loss.MayHaveRun, loss.Cause = outcome.Outcome != client.NotSent, outcome.Cause.Error()
	}
	r.out.send(wire.Envelope{Call: id, Lost: loss}, nil)
}

func (r *relay) answer(m *wire.Message) {
	id, key, _ := strings.Cut(wire.Unquote(m.ID), "/")
	answer := client.Answer{Result: m.RawBody()}
	if m.Kind == wire.Failure {
		answer = client.Answer{Error: answer.Result}
	}
	if call := r.call(number(id)); call != nil {
		_ = call.Answer(client.Answers{key: answer}) // or the call has just ended, and says so
	}
}

func (r *relay) call(id int64) *pool.Call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.calls[id]
}

func (r *relay) farewell() *wire.Farewell {
	r.mu.Lock()
	defer r.mu.Unlock()
	return &wire.Farewell{Begun: slices.Collect(maps.Keys(r.calls))}
}

func questionID(call int64, key string) wire.Raw {
	return wire.Quote(strconv.FormatInt(call, 10) + "/" + key)
}

func number(id string) int64 {
	n, _ := strconv.ParseInt(id, 10, 64)
	return n
}
