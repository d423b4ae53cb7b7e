package gateway

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/calls"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// A follower shows a call's log to a client with a session, as a stream of events.
type follower struct {
	*exchange
	call    *calls.Call
	at      cursor
	skipped int // notifications lost since the last event
	shownID bool
}

// mayFollow reports whether a call of the client's principal is its own, or has a key by which it may have joined.
func (p *peer) mayFollow(call *calls.Call) bool {
	spec := call.Spec()
	return spec.Session == p.link || spec.Key != ""
}

// resume picks a call's stream up after an event. Its errors come before anything is written.
func (x *exchange) resume(ctx context.Context, from cursor) error {
	call, err := x.g.book.Find(ctx, x.peer.principal, from.call)
	if isNotFound(err) || err == nil && !x.peer.mayFollow(call) {
		return errExpired
	}
	if err != nil {
		return err
	}
	state, err := call.State(ctx)
	if err != nil {
		return err
	}
	if from.seq > state.Seq {
		return errBadEventID
	}

	spec := call.Spec()
	id, token := spec.RequestID, spec.ProgressToken
	if from.requestID != nil {
		id, token = from.requestID, from.progressToken
	}
	if x.request = wire.NewRequest(id, spec.Method, nil); token != nil {
		x.request.Meta = wire.Object{{Name: wire.MetaProgressToken, Value: token}}
	}
	ctx = x.register(ctx)
	defer x.unregister()
	_ = x.out.send("", nil)
	if err := x.followStream(ctx, call, from); err != nil {
		x.fail(ctx, err)
	}
	return nil
}

func (x *exchange) followStream(ctx context.Context, call *calls.Call, from cursor) error {
	defer x.whileConnected()()
	f := follower{exchange: x, call: call, at: from, shownID: from.seq > 0}
	after := from.seq
	if from.left > 0 {
		after--
	}
	for entry, err := range call.Follow(ctx, after) {
		if err == nil {
			err = f.show(ctx, entry)
		}
		if err == nil {
			continue
		}
		if ctx.Err() == nil && f.shownID {
			return nil // the client resumes, here or on another replica
		}
		return x.abandon(ctx, call, err)
	}
	return nil
}

func (f *follower) show(ctx context.Context, entry calls.Entry) error {
	f.skipped += entry.Skipped
	switch entry.Kind {
	case calls.Opened:
		if f.peer.version < wire.LatestSession { // an event with no data crashes older clients
			return f.out.send("", nil)
		}
		return f.out.send(f.eventID(entry, 0), nil)
	case calls.Notified:
		if m := f.adapt(entry.Message); m != nil {
			return f.out.send(f.eventID(entry, 0), f.lagged(m, &f.skipped))
		}
	case calls.Asked:
		return f.ask(ctx, entry)
	case calls.Answered:
		if entry.Withdrawn {
			return f.each(entry, entry.Keys, func(key string) *wire.Message {
				return wire.NewNotification(wire.Cancelled, wire.Object{{Name: "requestId", Value: wire.Quote(f.questionID(key))}})
			})
		}
	case calls.Cancelled:
		if f.call.Spec().Key == "" { // only its own client can have cancelled it
			return nil
		}
		fallthrough
	case calls.Replied:
		f.reply(f.eventID(entry, 0), f.lagged(entry.Message, &f.skipped))
	default:
	}
	return nil
}

func (f *follower) ask(ctx context.Context, entry calls.Entry) error {
	asked := entry.Questions
	if f.call.Spec().Key != "" { // a client that joins is not asked what another has answered
		if state, err := f.call.State(ctx); err == nil {
			asked = maps.Clone(asked)
			maps.DeleteFunc(asked, func(key string, _ client.Question) bool { return state.Questions[key].Method == "" })
		}
	}
	questions, err := f.answerable(ctx, f.call, asked)
	if err != nil {
		return err
	}
	return f.each(entry, slices.Sorted(maps.Keys(questions)), func(key string) *wire.Message {
		return questionForSession(f.questionID(key), questions[key])
	})
}

// each sends an event for each key of one entry, less those that a resuming client has had.
func (f *follower) each(entry calls.Entry, keys []string, event func(key string) *wire.Message) error {
	if entry.Seq == f.at.seq {
		keys = keys[max(0, len(keys)-f.at.left):]
	}
	for i, key := range keys {
		if err := f.out.send(f.eventID(entry, len(keys)-1-i), event(key)); err != nil {
			return err
		}
	}
	return nil
}

// eventID shows no id that the store could not honour.
func (f *follower) eventID(entry calls.Entry, left int) string {
	if f.shownID = entry.Stored && f.resumable(); !f.shownID {
		return ""
	}
	at := f.at
	at.seq, at.left = entry.Seq, left
	return at.String()
}

// questionID names the call, so that the answer can find it from any replica.
func (f *follower) questionID(key string) string { return f.call.ID() + "/" + key }

// deliverAnswer passes on a client's response to a question. One to no open question of its own is ignored.
func (x *exchange) deliverAnswer(ctx context.Context) error {
	id, key, _ := strings.Cut(wire.Unquote(x.request.ID), "/")
	answer := client.Answer{Result: x.request.RawBody()}
	if x.request.Kind == wire.Failure {
		answer = client.Answer{Error: answer.Result}
	}
	call, err := x.g.book.Find(ctx, x.peer.principal, id)
	if err == nil && x.peer.mayFollow(call) {
		err = call.Answer(ctx, client.Answers{key: answer})
	}
	if isNotFound(err) {
		return nil
	}
	return err
}

// answerable refuses the questions that the client did not declare it can answer, and returns the others.
func (x *exchange) answerable(ctx context.Context, call *calls.Call, questions map[string]client.Question) (map[string]client.Question, error) {
	kept, refusals := map[string]client.Question{}, client.Answers{}
	for key, q := range questions {
		if x.peer.canAnswer(q) {
			kept[key] = q
		} else {
			refusals[key] = client.Answer{Error: wire.Errorf(wire.CodeMethodNotFound, "The client does not support %s", q.Method).Raw()}
		}
	}
	if len(refusals) == 0 {
		return kept, nil
	}
	return kept, call.Answer(ctx, refusals)
}

// adapt returns a call's notification as this client wants it, or nil if it does not.
func (x *exchange) adapt(m *wire.Message) *wire.Message {
	switch m.Method {
	case wire.LogMessage:
		if level := x.logLevel(); level == "" || wire.Severity(m.Body.Text("level")) < wire.Severity(level) {
			return nil
		}
	case wire.Progress:
		token := x.request.Meta.Get(wire.MetaProgressToken) // a later round, or a joiner, has its own
		if token == nil {
			return nil
		}
		if !sameID(token, m.Body.Get(wire.MetaProgressToken)) {
			own := *m
			own.Body = m.Body.With(wire.MetaProgressToken, token)
			return &own
		}
	}
	return m
}

// lagged marks a message with how many were lost before it, and starts the count again.
func (x *exchange) lagged(m *wire.Message, skipped *int) *wire.Message {
	if *skipped > 0 {
		x.g.observer.Happened(Incident{Kind: Lagged, Count: *skipped})
		m, *skipped = withSkipped(m, *skipped), 0
	}
	return m
}
