package calls

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// maxAttempts is how often an idempotent call may run, over all replicas.
const maxAttempts = 3

var errOwnerLost = errors.New("holdfast stopped while it was running")

// whereabouts is where a call stands: either with an owner on this replica, or
// as the store has it, ended or alive elsewhere.
type whereabouts struct {
	local  *owner
	stored summary
}

// locate finds a call, and takes it over if its owner is dead. Unless may
// accepts the call's principal, it is not found, and nothing happens to it.
func (b *Book) locate(ctx context.Context, id string, may func(principal string) bool) (whereabouts, error) {
	for {
		at, err := b.locateOnce(ctx, id, may)
		if !errors.Is(err, errDeposed) {
			return at, err
		}
	}
}

func anyone(string) bool { return true }

func (b *Book) locateOnce(ctx context.Context, id string, may func(principal string) bool) (whereabouts, error) {
	if o := b.owner(id); o != nil && may(o.spec.Principal) {
		return whereabouts{local: o}, o.verify(ctx)
	}
	last, position, err := b.last(ctx, id)
	switch {
	case err != nil:
		return whereabouts{}, err
	case !may(last.Principal):
		return whereabouts{}, ErrNotFound
	case last.Ended():
		return whereabouts{stored: last}, nil
	}
	if alive, err := b.aliveElsewhere(ctx, last.Owner); err != nil || alive || b.isDraining() {
		return whereabouts{stored: last}, err
	}
	o, err := b.takeOver(ctx, id, last, position)
	return whereabouts{local: o}, err
}

// aliveElsewhere reports whether replica is another one, and holds its lease.
func (b *Book) aliveElsewhere(ctx context.Context, replica string) (bool, error) {
	if replica == "" || replica == b.store.Replica() {
		return false, nil
	}
	return b.store.Alive(ctx, replica)
}

func (b *Book) isDraining() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.draining
}

// last returns the summary in a log's last record, and that record's position.
func (b *Book) last(ctx context.Context, id string) (summary, uint64, error) {
	stored, err := b.log(id).Last(ctx)
	if errors.Is(err, store.ErrNotFound) {
		err = ErrNotFound
	}
	if err != nil {
		return summary{}, 0, err
	}
	r, err := decodeRecord(stored.Data)
	if err != nil {
		return summary{}, 0, err
	}
	return r.Summary, stored.Seq, nil
}

// readSpec returns the spec in the oldest record that has it.
func (b *Book) readSpec(ctx context.Context, id string) (Spec, error) {
	for stored, err := range b.log(id).Read(ctx, 0) {
		if errors.Is(err, store.ErrNotFound) {
			break
		} else if err != nil {
			return Spec{}, err
		}
		r, err := decodeRecord(stored.Data)
		if err != nil {
			return Spec{}, err
		}
		if r.Spec != nil {
			return *r.Spec, nil
		}
	}
	return Spec{}, ErrNotFound
}

// takeOver claims a call whose log ends at position with last. The claim and
// what becomes of the call are one record, so of several replicas that try,
// exactly one acts. The others get errDeposed.
func (b *Book) takeOver(ctx context.Context, id string, last summary, position uint64) (*owner, error) {
	spec, err := b.readSpec(ctx, id)
	if err != nil {
		return nil, err
	}
	stillHeld, err := b.ticketUnused(ctx, last.Ticket)
	if err != nil {
		return nil, err
	}
	o := &owner{book: b, id: id, spec: spec, log: b.log(id), now: last, shown: last, accepted: true}
	o.now.Tenure = rand.Text()
	o.entries.dropped, o.questions.inherited = last.Seq, true
	o.saving = saving{wanted: true, claiming: true, position: position, stored: last}

	o.mu.Lock()
	admitted, open := b.admit(o)
	if admitted == o {
		o.inherit(stillHeld)
		o.publish()
	}
	o.mu.Unlock()
	if !open {
		return nil, ErrStopping
	}
	return admitted, admitted.flush(ctx)
}

// inherit decides what becomes of a call whose owner has died. It needs mu.
func (o *owner) inherit(stillHeld bool) {
	if hook := o.book.options.OnTakeover; hook != nil && !stillHeld {
		o.whenSaved(func() { hook(o.spec) })
	}
	o.closeQuestions(slices.Collect(maps.Keys(o.now.Questions)), true)
	switch {
	case stillHeld:
	case o.now.ServerTask != "":
		o.launch(Launch{ServerTask: o.now.ServerTask})
	case o.repeatable():
		o.launch(Launch{})
		o.add(Entry{Kind: Retried, Attempt: o.now.Attempts})
		o.announce(fmt.Sprintf("Running the call again: attempt %d of %d", o.now.Attempts, maxAttempts),
			wire.Object{{Name: wire.MetaAttempt, Value: wire.Marshal(o.now.Attempts)}})
	default:
		// Even with no attempt on record: a power cut can lose the end of a log,
		// and only an unused ticket proves that nothing was launched.
		o.fail(Replied, unknown(errOwnerLost))
	}
}

// repeatable reports whether the call may be launched again from the start. It needs mu.
func (o *owner) repeatable() bool {
	ticketed := o.spec.NeedsApproval || o.now.Hold != nil || o.now.Decision != ""
	return o.spec.Idempotent && !ticketed && o.now.Attempts < maxAttempts
}
