package calls

import (
	"context"
	"errors"

	"github.com/holdfast-mcp/holdfast/client"
)

// Call is a handle on a call, wherever it runs. It is safe for concurrent use.
type Call struct {
	book *Book
	id   string
	spec Spec
	// At most one of these is set, as the call was when it was found.
	local *owner
	ended *State
}

// Find returns one of principal's calls. If its owner has died, this replica takes it over.
func (b *Book) Find(ctx context.Context, principal, id string) (*Call, error) {
	return b.find(ctx, id, func(owner string) bool { return owner == principal })
}

// FindAny is [Book.Find] for an administrator, who may see every principal's calls.
func (b *Book) FindAny(ctx context.Context, id string) (*Call, error) { return b.find(ctx, id, anyone) }

func (b *Book) find(ctx context.Context, id string, may func(principal string) bool) (*Call, error) {
	if !wellFormed(id) {
		return nil, ErrNotFound
	}
	at, err := b.locate(ctx, id, may)
	if err != nil {
		return nil, err
	}
	if at.local != nil {
		return at.local.call(), nil
	}
	c := &Call{book: b, id: id}
	if at.stored.Ended() {
		c.ended = &at.stored.State
	}
	if c.spec, err = b.readSpec(ctx, id); err != nil {
		return nil, err
	}
	return c, nil
}

// wellFormed reports whether text could be an id or a ticket, to spare the store the rest.
func wellFormed(text string) bool { return len(text) >= 26 && len(text) <= 64 }

// ID returns the call's id, which is unguessable and made of capital letters and digits.
func (c *Call) ID() string { return c.id }

// Spec returns the call as its client made it.
func (c *Call) Spec() Spec { return c.spec }

// locate is [Book.locate], which a call that is still at home does not need.
func (c *Call) locate(ctx context.Context) (whereabouts, error) {
	if o := c.local; o != nil {
		o.mu.Lock()
		here := !o.deposed || o.saving.position == 0 && o.shown.Ended() // one that was never stored is nowhere else
		o.mu.Unlock()
		if here {
			return whereabouts{local: o}, nil
		}
	}
	if c.ended != nil {
		return whereabouts{stored: summary{State: *c.ended}}, nil
	}
	return c.book.locate(ctx, c.id, anyone)
}

// State returns what the call's entries add up to.
func (c *Call) State(ctx context.Context) (State, error) {
	s, err := c.summary(ctx)
	return s.State, err
}

func (c *Call) summary(ctx context.Context) (summary, error) {
	for {
		at, err := c.locate(ctx)
		if err != nil || at.local == nil {
			return at.stored, err
		}
		_ = at.local.flush(ctx) // without the store, what could be shown will do
		var shown summary
		err = at.local.await(ctx, func() bool {
			shown = at.local.shown
			return shown.Seq > 0 && (!at.local.deposed || shown.Ended())
		})
		if !errors.Is(err, errDeposed) {
			return shown, err
		}
	}
}

// Store returns once the call can be found on any replica.
func (c *Call) Store(ctx context.Context) error {
	if c.local == nil {
		return nil
	}
	err := c.local.persist(ctx)
	if errors.Is(err, errDeposed) {
		_, _, err = c.book.last(ctx, c.id)
	}
	return err
}

// Answer answers some of the open questions. Other keys are ignored.
func (c *Call) Answer(ctx context.Context, answers client.Answers) error {
	return c.send(ctx, command{Action: actionAnswer, Answers: answers})
}

// Cancel ends the call, unless it has ended, and tells its server to stop.
func (c *Call) Cancel(ctx context.Context, reason string) error {
	return c.send(ctx, command{Action: actionCancel, Reason: clip(reason)})
}

// AwaitRound says that a stateless client has been given the open questions,
// and will come back with answers. They stay open for ten minutes with no follower.
func (c *Call) AwaitRound(ctx context.Context) error {
	return c.send(ctx, command{Action: actionAwaitRound})
}
