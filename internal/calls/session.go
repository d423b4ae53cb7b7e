package calls

import (
	"context"
	"errors"

	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	departureTopic = "calls.departure"
	departed       = "the client has left"
)

// session names a client. It is also the message by which replicas learn that the client has left.
type session struct {
	Principal string `json:"principal"`
	ID        string `json:"session"`
}

// request is how a session's client names a call when it cancels it.
type request struct {
	session session
	id      string
}

func requestOf(spec *Spec) (request, bool) {
	return request{session{spec.Principal, spec.Session}, string(spec.RequestID)}, spec.Session != ""
}

func (r request) key() string { return compound(r.session.Principal, r.session.ID, r.id) }

// indexRequest lets other replicas find a call by its request.
func (b *Book) indexRequest(ctx context.Context, o *owner) error {
	r, ok := requestOf(&o.spec)
	if !ok {
		return nil
	}
	return b.requests.Put(ctx, r.key(), []byte(o.id), b.store.Retention())
}

// FindRequest returns the call that a session made with a request id. An
// unknown id costs one read.
func (b *Book) FindRequest(ctx context.Context, principal, sessionID string, requestID wire.Raw) (*Call, error) {
	r := request{session{principal, sessionID}, string(requestID)}
	if o := b.ownerOf(r); o != nil {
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

// EndSession fails the open questions of a session's calls, on every replica,
// and cancels those calls, tasks and keyed calls aside.
func (b *Book) EndSession(ctx context.Context, principal, sessionID string) error {
	ended := session{principal, sessionID}
	b.depart(ended)
	b.store.Broadcast(departureTopic, wire.Marshal(ended))

	// A held call may have no living owner to hear of it, and could still be approved.
	for stored, err := range b.tickets.All(ctx) {
		if err != nil {
			return err
		}
		if row, err := decode[ticketRow](stored.Value); err == nil && ended == (session{row.Principal, row.Session}) {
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
	var ended session
	if wire.Unmarshal(data, &ended) == nil {
		b.spawn(func() { b.depart(ended) })
	}
}

// depart deals with the session's calls that this replica owns.
func (b *Book) depart(ended session) {
	for _, o := range b.ownedIn(ended) {
		s := o.summary()
		if !s.IsTask {
			o.failQuestions(departed)
		}
		if !outlivesClient(&o.spec, &s.State) {
			o.abort(Cancelled, errCancelled, departed)
		}
	}
}

func outlivesClient(spec *Spec, s *State) bool { return spec.Key != "" || s.IsTask }
