package store

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"uuid"
)

// changedPrefix starts the subject on which a log's followers are woken.
const changedPrefix = "holdfast.changed."

// A Log is a list of records that only grows. Each record expires on its own,
// a retention time after it was appended.
//
// A Log remembers where the log ended when it last looked, so keeping one
// saves a request on each Append. It is safe for concurrent use.
type Log struct {
	store *Store
	token string

	mu      sync.Mutex // guards the fields below, and is never held over a request
	end     cursor
	doubted *swap // the last append that failed, if it may have been stored
}

// A Record is one entry of a log. Seq counts 1, 2, 3 and so on.
type Record struct {
	Seq  uint64
	Data []byte
}

// A cursor is a place between two records.
type cursor struct {
	seq      uint64    // of the record before it
	position uint64    // of a parcel that ends at seq or earlier; 0 if none is known
	origin   uuid.UUID // of the log; zero if not known
}

func cursorAfter(p parcel) cursor {
	return cursor{seq: p.lastSeq(), position: p.position, origin: p.Origin}
}

// Log returns the log of this name. It makes no request.
func (s *Store) Log(name string) *Log { return &Log{store: s, token: token(name)} }

func (l *Log) subject() string { return l.store.logs.prefix + ".item." + l.token }

// Append adds records, all or none, and returns the Seq of the last. It returns
// ErrConflict unless the log ends at after, which is 0 for a new log.
//
// After any other error the records may have been stored. Repeating the same
// Append on the same Log is safe, and succeeds if they were.
func (l *Log) Append(ctx context.Context, after uint64, records ...[]byte) (uint64, error) {
	if len(records) == 0 {
		return after, nil
	}
	p := newParcel(records...)
	p.First = after + 1
	w, err := l.prepare(ctx, p)
	if err != nil {
		return 0, err
	}
	w.fence = l.store.Lease().check
	w.parcel.position, err = l.store.logs.swap(ctx, &w)
	if err == nil {
		l.remember(w.parcel)
		return w.parcel.lastSeq(), nil
	}
	if w.doubted && !errors.Is(err, ErrConflict) {
		l.mu.Lock()
		l.doubted = &w
		l.mu.Unlock()
	}
	return 0, err
}

// prepare returns the swap that appends p.
func (l *Log) prepare(ctx context.Context, p parcel) (swap, error) {
	if w := l.takeDoubted(p); w != nil {
		return *w, nil
	}
	if p.First == 1 {
		p.Origin = p.ID
		return swap{subject: l.subject(), parcel: p}, l.admit(ctx, p)
	}
	end := l.cursorAt(p.First - 1)
	if end.position == 0 {
		last, err := l.last(ctx)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return swap{}, err
		}
		if end = cursorAfter(last); err != nil || end.seq != p.First-1 {
			return swap{}, ErrConflict
		}
	}
	p.Origin = end.origin
	return swap{subject: l.subject(), after: end.position, parcel: p}, nil
}

// admit refuses a new log when the store is full, but lets the caller learn
// that the log exists already: joining it takes no room.
func (l *Log) admit(ctx context.Context, p parcel) error {
	err := l.store.logs.admit(ctx, len(p.body))
	if errors.Is(err, ErrFull) {
		if _, err := l.last(ctx); err == nil {
			return ErrConflict
		} else if !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	return err
}

func (l *Log) takeDoubted(p parcel) *swap {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.doubted
	if w == nil || w.parcel.First != p.First || !bytes.Equal(w.parcel.body, p.body) {
		return nil
	}
	l.doubted = nil
	return w
}

func (l *Log) remember(p parcel) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.position > l.end.position {
		l.end = cursorAfter(p)
	}
}

func (l *Log) cursorAt(seq uint64) cursor {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.end.seq == seq {
		return l.end
	}
	return cursor{seq: seq}
}

func (l *Log) last(ctx context.Context) (parcel, error) {
	p, err := l.store.logs.last(ctx, l.subject())
	if err == nil {
		l.remember(p)
	}
	return p, err
}

// Last returns the newest record, or ErrNotFound.
func (l *Log) Last(ctx context.Context) (Record, error) {
	p, err := l.last(ctx)
	if err != nil {
		return Record{}, err
	}
	items, err := l.store.logs.unpack(ctx, p)
	if err != nil {
		return Record{}, err
	}
	if len(items) == 0 {
		return Record{}, errCorrupt
	}
	return Record{Seq: p.lastSeq(), Data: items[len(items)-1]}, nil
}
