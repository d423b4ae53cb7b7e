package calls

import (
	"context"
	"errors"

	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const departureTopic = "calls.departure"

const departed = "the client has left"

// request is how a session's client names a call when it cancels it.
type request struct{ principal, session, id string }

func requestOf(spec *Spec) (request, bool) {
	return request{spec.Principal, spec.Session, string(spec.RequestID)}, spec.Session != "" && spec.RequestID != nil
}

func (r request) key() string { return compound(r.principal, r.session, r.id) }

// indexRequest lets other replicas find o by its request.
func (b *Book) indexRequest(ctx context.Context, o *owner) error {
	r, ok := requestOf(&o.spec)
	if !ok {
		return nil
	}
	return b.requests.Put(ctx, r.key(), []byte(o.id), Retention)
}

// FindRequest returns the call that a session made with a request id. An
// unknown id costs one read.
func (b *Book) FindRequest(ctx context.Context, principal, session string, requestID wire.Raw) (*Call, error) {
	r := request{principal, session, string(requestID)}
	b.mu.Lock()
	o := b.byRequest[r]
	b.mu.Unlock()
	if o != nil {
		return o.call(), nil
	}
	id, _, err := b.requests.Get(ctx, r.key())
	if errors.Is(err, store.ErrNotFound) {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, err
	}
	return b.Find(ctx, principal, string(id))
}

// departure tells the other replicas that a session has ended.
type departure struct {
	Principal string `json:"principal"`
	Session   string `json:"session"`
}

// EndSession fails the open questions of a session's calls, on every replica,
// and cancels those calls, tasks and keyed calls aside.
func (b *Book) EndSession(ctx context.Context, principal, session string) error {
	d := departure{principal, session}
	b.depart(d)
	b.store.Broadcast(departureTopic, wire.Marshal(d))

	// A held call may have no living owner to hear of it, and could still be approved.
	for stored, err := range b.tickets.All(ctx) {
		if err != nil {
			return err
		}
		if row, err := decode[ticketRow](stored.Value); err == nil && d == (departure{row.Principal, row.Session}) {
			if err := b.cancelHeld(ctx, stored.Key, row); err != nil && !errors.Is(err, ErrNoTicket) {
				return err
			}
		}
	}
	return nil
}

func (b *Book) cancelHeld(ctx context.Context, ticket string, row *ticketRow) error {
	c, _, err := b.heldCall(ctx, ticket, row)
	if err != nil {
		return err
	}
	s, err := c.State(ctx)
	if err != nil || outlivesClient(&c.spec, &s) {
		return err
	}
	return c.Cancel(ctx, departed)
}

func (b *Book) hearDeparture(data []byte) {
	var d departure
	if wire.Unmarshal(data, &d) == nil {
		b.spawn(func() { b.depart(d) })
	}
}

// depart deals with the session's calls that this replica owns.
func (b *Book) depart(d departure) {
	for _, o := range b.owned() {
		if d.Session == "" || d != (departure{o.spec.Principal, o.spec.Session}) {
			continue
		}
		switch s := o.summary(); {
		case !outlivesClient(&o.spec, &s.State):
			o.failQuestions(departed)
			o.abort(Cancelled, errCancelled, departed)
		case !s.IsTask:
			o.failQuestions(departed)
		}
	}
}

func outlivesClient(spec *Spec, s *State) bool { return spec.Key != "" || s.IsTask }
