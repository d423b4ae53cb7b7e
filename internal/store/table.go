package store

import (
	"context"
	"errors"
	"iter"
	"time"
)

// tombstoneTTL is how long the mark of a deletion stays. A deletion is a write
// so that it can be a compare-and-swap.
const tombstoneTTL = 10 * time.Second

// TableOptions must be the same wherever a table is used.
type TableOptions struct {
	// Synced makes each write survive a power cut, at about a millisecond each.
	// In an outside cluster that is the business of its copies and its settings.
	Synced bool
}

// A Table maps keys to values. A ttl of 0 keeps a row for ever; any other is
// rounded up to whole seconds.
type Table struct {
	shelf *shelf
	name  string
	fence func() error
}

// A Row is one entry of a table. Rev rises with each write, and is never 0.
type Row struct {
	Key   string
	Value []byte
	Rev   uint64
}

// Table returns the table of this name. It makes no request.
func (s *Store) Table(name string, o TableOptions) *Table {
	t := &Table{shelf: s.rows, name: name, fence: s.fence}
	if o.Synced {
		t.shelf = s.synced
	}
	return t
}

func (t *Table) prefix() string            { return t.shelf.prefix + ".item." + token(t.name) + "." }
func (t *Table) subject(key string) string { return t.prefix() + token(key) }

// Get returns a key's value and revision, or ErrNotFound.
func (t *Table) Get(ctx context.Context, key string) (value []byte, rev uint64, err error) {
	for {
		p, err := t.current(ctx, key)
		if err != nil {
			return nil, 0, err
		}
		if p.Items == 0 || p.position == rev {
			return nil, 0, ErrNotFound
		}
		row, err := t.row(ctx, p)
		if !errors.Is(err, ErrNotFound) {
			return row.Value, row.Rev, err
		}
		rev = p.position // replaced while its parts were being read
	}
}

// current returns a key's last write, which has no items if there is no row.
func (t *Table) current(ctx context.Context, key string) (parcel, error) {
	p, err := t.shelf.last(ctx, t.subject(key))
	if errors.Is(err, ErrNotFound) {
		return parcel{}, nil
	}
	return p, err
}

func (t *Table) row(ctx context.Context, p parcel) (Row, error) {
	items, err := t.shelf.unpack(ctx, p)
	switch {
	case err != nil:
		return Row{}, err
	case len(items) == 0:
		return Row{}, ErrNotFound
	case len(items) != 2:
		return Row{}, errCorrupt
	}
	return Row{Key: string(items[0]), Value: items[1], Rev: p.position}, nil
}

// Create adds a row, or returns ErrConflict if the key has one.
func (t *Table) Create(ctx context.Context, key string, value []byte, ttl time.Duration) (rev uint64, err error) {
	return t.replace(ctx, key, newParcel([]byte(key), value), ttl, func(old parcel) error {
		if old.Items > 0 {
			return ErrConflict
		}
		return t.shelf.admit(ctx, len(value))
	})
}

// Update replaces the row at revision rev, or returns ErrConflict.
func (t *Table) Update(ctx context.Context, key string, value []byte, rev uint64, ttl time.Duration) (uint64, error) {
	return t.replace(ctx, key, newParcel([]byte(key), value), ttl, func(old parcel) error {
		if old.Items == 0 || old.position != rev {
			return ErrConflict
		}
		return nil
	})
}

// Put sets a key's value, whatever it was.
func (t *Table) Put(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	_, err := t.replace(ctx, key, newParcel([]byte(key), value), ttl, func(parcel) error { return nil })
	return err
}

// Delete removes the row at revision rev, or returns ErrConflict. With a rev of
// 0 it removes whatever row there is, if any.
func (t *Table) Delete(ctx context.Context, key string, rev uint64) error {
	_, err := t.replace(ctx, key, newParcel(), tombstoneTTL, func(old parcel) error {
		if rev != 0 && old.position != rev {
			return ErrConflict
		}
		if old.Items == 0 {
			return ErrNotFound
		}
		return nil
	})
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// replace swaps a key's last write for p, if allow agrees to lose it.
func (t *Table) replace(ctx context.Context, key string, p parcel, ttl time.Duration, allow func(old parcel) error) (uint64, error) {
	if err := t.fence(); err != nil {
		return 0, err
	}
	for {
		old, err := t.current(ctx, key)
		if err != nil {
			return 0, err
		}
		if err := allow(old); err != nil {
			return 0, err
		}
		rev, err := t.shelf.swap(ctx, &swap{subject: t.subject(key), after: old.position, parcel: p, ttl: ttl, fence: t.fence})
		if err == nil {
			t.shelf.dropParts(ctx, old)
		}
		if !errors.Is(err, ErrConflict) {
			return rev, err
		}
	}
}

// All yields each row once, the least recently written first. An error is the
// last thing yielded.
func (t *Table) All(ctx context.Context) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		seen := map[string]bool{} // a row written meanwhile comes by again
		for position, subjects := uint64(0), t.prefix()+"*"; ; {
			p, err := t.shelf.next(ctx, subjects, position)
			if err != nil {
				if !errors.Is(err, ErrNotFound) {
					yield(Row{}, err)
				}
				return
			}
			position = p.position
			row, err := t.row(ctx, p)
			if errors.Is(err, ErrNotFound) || err == nil && seen[row.Key] {
				continue
			}
			seen[row.Key] = true
			if !yield(row, err) || err != nil {
				return
			}
		}
	}
}
