package calls

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	// maxKey is the longest idempotency key, in bytes.
	maxKey = 1024
	// keyLifetime is the least time for which a key holds. Were it to expire with a
	// short retention, a client that kept to the promise would run its call twice.
	keyLifetime = 24 * time.Hour
	// maxHeld bounds one principal's calls that need approval, on one replica.
	// They run nothing yet, so no limit on running calls counts them.
	maxHeld = 1000
)

var (
	errKeyTooLong  = fmt.Errorf("its idempotency key is longer than %d bytes", maxKey)
	errTooManyHeld = fmt.Errorf("it needs approval, and %d calls are waiting for that already", maxHeld)
	errKeyReused   = errors.New("its idempotency key belongs to a call of another tool or with other arguments, so give it a new key")
)

// keyRow ties an idempotency key to its call. It is written after the call's
// first record and before its launch. So a crash between them leaves a log that
// nobody knows of, and a key without a log means that the log was lost.
type keyRow struct {
	Format int    `json:"format"`
	Call   string `json:"call"`
	Digest string `json:"digest"`
}

func (k keyRow) version() int { return k.Format }

// Begin stores a call and then launches it, or holds it if it needs approval.
// If its key belongs to an equal call, it returns that one. Its error is a
// [client.OutcomeError]: not_sent, or unknown if the key's call cannot be read.
func (b *Book) Begin(ctx context.Context, spec Spec) (*Call, error) {
	if len(spec.Key) > maxKey {
		return nil, notSent(errKeyTooLong)
	}
	// A client that hangs up must not leave a key that is claimed but not launched.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commandTimeout)
	defer cancel()
	for {
		var claim keyClaim
		if spec.Key != "" {
			claim = keyClaim{name: compound(spec.Principal, spec.Key), digest: spec.fingerprint()}
			if c, err := b.join(ctx, &spec, &claim); c != nil || err != nil {
				return c, err
			}
		}
		if spec.NeedsApproval && b.guardedCalls(spec.Principal) >= maxHeld {
			return nil, notSent(errTooManyHeld)
		}
		c, err := b.open(ctx, spec, claim)
		if err == nil {
			return c, nil
		}
		if !errors.Is(err, store.ErrConflict) { // else another call got the key first
			return nil, notSent(fmt.Errorf("holdfast could not store it: %w", err))
		}
	}
}

// keyClaim is a key that a new call is about to take.
type keyClaim struct {
	name, digest string
	rev          uint64 // of the row that it replaces
}

// join returns the call that has the key, or nil if the key is free. A key is
// freed here, by whoever finds that its call ended not_sent.
func (b *Book) join(ctx context.Context, spec *Spec, claim *keyClaim) (*Call, error) {
	data, rev, err := b.keys.Get(ctx, claim.name)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, notSent(fmt.Errorf("holdfast could not look up its idempotency key, so repeat it with the same key: %w", err))
	}
	row, err := decode[keyRow](data)
	if err != nil {
		return nil, notSent(err)
	}
	last, _, err := b.last(ctx, row.Call)
	if o := b.owner(row.Call); o != nil && err == nil && !last.Ended() {
		o.mu.Lock()
		last = o.shown // its client may have had a not_sent that the store still lacks
		o.mu.Unlock()
	}
	switch {
	case err == nil && last.Outcome == client.NotSent:
		claim.rev = rev
		return nil, nil
	case row.Digest != claim.digest:
		return nil, notSent(errKeyReused)
	}
	c, err := b.Find(ctx, spec.Principal, row.Call)
	if err != nil {
		return nil, LostTrack(*spec, fmt.Errorf("an earlier call has its idempotency key, and holdfast could not read that call: %w", err))
	}
	return c, nil
}

// open begins a new call, under claim unless that is zero.
func (b *Book) open(ctx context.Context, spec Spec, claim keyClaim) (*Call, error) {
	o := b.newOwner(spec)
	if !spec.NeedsApproval {
		o.now.Attempts = 1
	}
	if _, open := b.admit(o); !open {
		return nil, ErrStopping
	}
	err := o.persist(ctx)
	if err == nil && claim.name != "" {
		err = b.takeKey(ctx, claim, o.id)
	}
	if err == nil && spec.NeedsApproval {
		err = o.hold(ctx, nil)
	}
	if err != nil {
		o.change(func() { o.fail(Replied, notSent(err)) })
		return nil, err
	}
	o.mu.Lock()
	o.accepted = true
	active := o.active()
	o.mu.Unlock()
	if spec.NeedsApproval {
		_ = o.flush(ctx) // so that no id is shown of a call that a crash would find not yet held
	} else if active {
		o.start(b.options.Launch(Launch{Spec: spec}), client.Event{}, false)
	}
	return o.call(), nil
}

func (b *Book) takeKey(ctx context.Context, claim keyClaim, id string) (err error) {
	row := wire.Marshal(keyRow{Format: format, Call: id, Digest: claim.digest})
	ttl := max(keyLifetime, b.store.Retention())
	if claim.rev == 0 {
		_, err = b.keys.Create(ctx, claim.name, row, ttl)
	} else {
		_, err = b.keys.Update(ctx, claim.name, row, claim.rev, ttl)
	}
	return err
}
