package calls

import (
	"context"
	"errors"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/store"
)

const (
	// vigilPeriod is how often a follower checks that the call's owner lives.
	vigilPeriod = 250 * time.Millisecond
	// outageLimit is how long a follower waits for the store to come back.
	outageLimit = 30 * time.Second
)

// errFollowed ends a follower that has had the last entry, or wants no more.
var errFollowed = errors.New("the follower is done")

// Follow yields the call's entries after the given one, as they come, up to the
// last. It yields nothing if the last is already behind. A follower that is
// slow holds up nobody, and loses only notifications.
func (c *Call) Follow(ctx context.Context, after uint64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(c.book.serving, func() { cancel(ErrStopping) })()

		f := follower{call: c, cursor: after, yield: yield}
		if err := f.run(ctx); !errors.Is(err, errFollowed) {
			if ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			yield(Entry{}, err)
		}
	}
}

// follower is one pass over a log.
type follower struct {
	call  *Call
	yield func(Entry, error) bool

	cursor   uint64 // the latest entry that it has had
	unsaved  uint64 // the latest that it had from an owner who was deposed before storing it
	position uint64 // the latest record that it has read from the store
}

func (f *follower) run(ctx context.Context) error {
	at, err := f.call.locate(ctx)
	if err != nil {
		return expired(err)
	}
	latest := at.stored
	if at.local != nil {
		latest = at.local.summary()
	}
	switch {
	case f.cursor > latest.Seq:
		return ErrFuture
	case f.cursor == latest.Seq && latest.Ended():
		return errFollowed
	}
	if at.local != nil {
		if err := f.fromMemory(ctx, at.local); !errors.Is(err, errDeposed) {
			return err
		}
	}
	return f.fromStore(ctx)
}

func expired(err error) error {
	if errors.Is(err, ErrNotFound) || errors.Is(err, store.ErrNotFound) {
		return ErrExpired
	}
	return err
}

// deliver yields e, unless the follower has had it.
func (f *follower) deliver(e Entry) error {
	if e.Seq <= f.cursor {
		return nil
	}
	e.Skipped, f.cursor = int(e.Seq-f.cursor-1), e.Seq //nolint:gosec // no log has 2^63 entries
	if e.Kind == Notified && e.Seq <= f.unsaved {
		return nil
	}
	if !f.yield(e, nil) || e.ends() {
		return errFollowed
	}
	return nil
}

// fromMemory follows a call on its owner, until that is deposed.
func (f *follower) fromMemory(ctx context.Context, o *owner) error {
	o.attend(+1)
	defer o.attend(-1)
	o.mu.Lock()
	behind := f.cursor < o.entries.dropped && o.saving.position > 0
	o.mu.Unlock()
	if behind {
		if err := f.replay(o.log.Read(ctx, 0), nil); err != nil {
			return err
		}
	}
	for {
		var e Entry
		var saved uint64
		err := o.await(ctx, func() (ok bool) {
			e, ok = o.entries.next(f.cursor)
			saved = o.saving.stored.Seq
			return ok && e.Seq <= o.shown.Seq
		})
		if errors.Is(err, errDeposed) && f.cursor > saved {
			f.unsaved, f.cursor = f.cursor, saved // the next owner counts on from what is stored
		}
		if err != nil {
			return err
		}
		e.Stored = e.Seq <= saved
		if err := f.deliver(e); err != nil {
			return err
		}
	}
}

// fromStore follows a call that another replica owns, or that has ended.
func (f *follower) fromStore(ctx context.Context) error {
	log := f.call.book.log(f.call.id)
	if f.call.ended != nil {
		if err := f.replay(log.Read(ctx, f.position), nil); err != nil {
			return expired(err)
		}
		return ErrExpired
	}

	ctx, cancel := context.WithCancelCause(ctx)
	var latest atomic.Pointer[summary]
	var vigil sync.WaitGroup
	vigil.Go(func() { cancel(f.call.keepVigil(ctx, &latest)) })
	defer vigil.Wait()
	defer cancel(nil)
	for {
		err := f.replay(log.Follow(ctx, f.position), latest.Store)
		if err != nil && ctx.Err() == nil && !passing(err) || errors.Is(err, errFollowed) {
			return expired(err)
		}
		if err := pause(ctx, retryPause); err != nil {
			return err
		}
	}
}

// replay delivers the entries of stored records, and passes each summary to note.
func (f *follower) replay(records iter.Seq2[store.Record, error], note func(*summary)) error {
	for stored, err := range records {
		if err != nil {
			return err
		}
		r, err := decodeRecord(stored.Data)
		if err != nil {
			return err
		}
		f.position = stored.Seq
		if note != nil {
			note(&r.Summary)
		}
		for _, e := range r.Entries {
			if err := f.deliver(e); err != nil {
				return err
			}
		}
	}
	return nil
}

// keepVigil takes the call over when its owner dies, and meanwhile tells the
// owner that its questions have an audience. It returns when following is hopeless.
func (c *Call) keepVigil(ctx context.Context, latest *atomic.Pointer[summary]) error {
	lastWord, attended := time.Now(), time.Time{}
	for {
		if err := pause(ctx, vigilPeriod); err != nil {
			return err
		}
		s := latest.Load()
		switch err := c.checkOwner(ctx, s); {
		case err == nil:
			lastWord = time.Now()
		case !passing(err) && !errors.Is(err, store.ErrFull) || time.Since(lastWord) > outageLimit:
			return expired(err)
		}
		if s != nil && len(s.Questions) > 0 && time.Since(attended) > unattendedLimit/4 {
			attended = time.Now()
			_ = c.send(ctx, command{Action: actionAttend}) // the next try is in good time too
		}
	}
}

// checkOwner takes the call over, unless s, which may be nil, names a living owner.
func (c *Call) checkOwner(ctx context.Context, s *summary) error {
	if s != nil {
		if s.Ended() || c.book.owner(c.id) != nil {
			return nil
		}
		if alive, err := c.book.aliveElsewhere(ctx, s.Owner); alive || err != nil {
			return err
		}
	}
	_, err := c.book.locate(ctx, c.id, anyone)
	return err
}
