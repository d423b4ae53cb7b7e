package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var errOvertaken = fmt.Errorf("%w: a write went unacknowledged, and another has replaced it since", ErrUnavailable)

// A swap is a write that succeeds only if its subject has not changed.
type swap struct {
	subject string
	after   uint64 // the position of the subject's last message, or 0 for none
	parcel  parcel
	ttl     time.Duration
	fence   func() error // asked before each attempt
	doubted bool         // an earlier attempt may have been stored
}

// swap returns the position at which the parcel was stored. After a failure it
// leaves nothing behind, unless w is doubted.
func (sh *shelf) swap(ctx context.Context, w *swap) (position uint64, err error) {
	if err := w.fence(); err != nil {
		return 0, err
	}
	if !w.doubted { // or its parts are there already
		err = sh.storeParts(ctx, w.parcel, w.ttl)
	}
	if err == nil {
		position, err = sh.commit(ctx, w)
	}
	if errors.Is(err, ErrConflict) && w.doubted {
		return sh.settle(ctx, w)
	}
	if err != nil && !w.doubted {
		sh.dropParts(ctx, w.parcel)
	}
	return position, err
}

func (sh *shelf) commit(ctx context.Context, w *swap) (position uint64, err error) {
	data := w.parcel.encode()
	err = sh.persist(ctx, func(ctx context.Context) error {
		if err := w.fence(); err != nil {
			return err
		}
		position, err = sh.publish(ctx, w.subject, data, w.ttl, jetstream.WithExpectLastSequencePerSubject(w.after))
		w.doubted = w.doubted || mayBeStored(err)
		return err
	})
	return position, err
}

func mayBeStored(err error) bool {
	_, transient := errors.AsType[transientError](err)
	return transient && apiCode(err) != codeWriteInFlight &&
		!errors.Is(err, jetstream.ErrNoStreamResponse) && !errors.Is(err, nats.ErrReconnectBufExceeded)
}

// settle finds out whether a swap lost to its own unacknowledged attempt.
func (sh *shelf) settle(ctx context.Context, w *swap) (uint64, error) {
	winner, err := sh.next(ctx, w.subject, w.after)
	switch {
	case err != nil && !errors.Is(err, ErrNotFound):
		return 0, err
	case err == nil && winner.ID == w.parcel.ID:
		return winner.position, nil
	case sh.config.MaxMsgsPerSubject == 1: // the winner may itself have been replaced
		return 0, errOvertaken
	}
	sh.dropParts(ctx, w.parcel)
	return 0, ErrConflict
}

// publish makes one attempt to store a message.
func (sh *shelf) publish(ctx context.Context, subject string, data []byte, ttl time.Duration, options ...jetstream.PublishOpt) (uint64, error) {
	options = append(options, jetstream.WithRetryAttempts(0))
	if ttl > 0 {
		// NATS counts whole seconds, and rounds down.
		options = append(options, jetstream.WithMsgTTL((ttl + time.Second - 1).Truncate(time.Second)))
	}
	ack, err := sh.jetstream.Publish(ctx, subject, data, options...)
	if err == nil {
		sh.grew(len(subject) + len(data))
		return ack.Sequence, nil
	}
	switch apiCode(err) {
	case jetstream.JSErrCodeStreamWrongLastSequence:
		return 0, ErrConflict
	case codeStoreFailed, codeAccountLimit, codeInsufficientSpace:
		return 0, fmt.Errorf("%w (%w)", ErrFull, err)
	}
	return 0, transientError{err}
}

// purge removes a subject's messages.
func (sh *shelf) purge(ctx context.Context, subject string) error {
	return sh.persist(ctx, func(ctx context.Context) error {
		if err := sh.stream.Purge(ctx, jetstream.WithPurgeSubject(subject)); err != nil {
			return transientError{err}
		}
		return nil
	})
}
