package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"
	"uuid"

	"github.com/nats-io/nats.go"
)

// followPoll is how often a follower in a cluster looks without being woken,
// since a wake-up is lost when a connection or a leader changes.
const followPoll = 2 * time.Second

// errEnough stands for a consumer that left its loop.
var errEnough = errors.New("the reader has had enough")

// Read yields the records after a Seq, or for 0 all that have not expired, up to
// the log's present end. An error is the last thing yielded: ErrNotFound if
// there is no such log.
func (l *Log) Read(ctx context.Context, after uint64) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		r := reader{log: l, cursor: l.cursorAt(after), yield: yield}
		r.finish(r.catchUp(ctx))
	}
}

// Follow is Read, and then yields each record as it is appended. It waits for
// a log that does not exist yet if after is 0, and once begun it waits out an
// unavailable store. It ends with ctx's error, or ErrNotFound if the log expires.
func (l *Log) Follow(ctx context.Context, after uint64) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		r := reader{log: l, cursor: l.cursorAt(after), yield: yield}
		r.finish(r.follow(ctx))
	}
}

// A reader yields a log's records in order, with no gap and no repeat.
type reader struct {
	cursor
	log   *Log
	yield func(Record, error) bool
}

func (r *reader) finish(err error) {
	if err != nil && !errors.Is(err, errEnough) {
		r.yield(Record{}, err)
	}
}

func (r *reader) follow(ctx context.Context) error {
	changed := make(chan struct{}, 1)
	subscription, err := r.log.store.link.conn.Subscribe(changedPrefix+r.log.token, func(*nats.Msg) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer subscription.Unsubscribe() //nolint:errcheck // fails only on a closed connection

	var poll <-chan time.Time
	if r.log.store.Clustered() {
		poll = time.Tick(followPoll)
	}
	for begun := false; ; begun = true {
		err := r.catchUp(ctx)
		unborn := r.seq == 0 && errors.Is(err, ErrNotFound)
		outage := begun && poll != nil && errors.Is(err, ErrUnavailable)
		if err != nil && !unborn && !outage {
			return err
		}
		select {
		case <-changed:
		case <-poll:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *reader) catchUp(ctx context.Context) error {
	end, err := r.log.last(ctx)
	if err != nil {
		return err
	}
	if r.origin != (uuid.UUID{}) && r.origin != end.Origin {
		return ErrNotFound
	}
	r.origin = end.Origin
	for r.seq+1 < end.First {
		parcels, err := r.log.store.logs.several(ctx, r.log.subject(), r.position)
		if err != nil {
			return err
		}
		for _, p := range parcels {
			if err := r.take(ctx, p); err != nil {
				return err
			}
		}
	}
	return r.take(ctx, end)
}

// take yields whatever a parcel holds that is new.
func (r *reader) take(ctx context.Context, p parcel) error {
	if p.Origin == r.origin && p.lastSeq() > r.seq {
		if r.seq == 0 {
			r.seq = p.First - 1
		} else if p.First > r.seq+1 {
			return ErrExpired
		}
		items, err := r.log.store.logs.unpack(ctx, p)
		if err != nil {
			return err
		}
		for _, data := range items[r.seq+1-p.First:] {
			r.seq++
			if !r.yield(Record{Seq: r.seq, Data: data}, nil) {
				return errEnough
			}
		}
	}
	r.position = max(r.position, p.position)
	return nil
}
