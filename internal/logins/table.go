package logins

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/oauth"
)

const (
	// lockLifetime frees a lock that a living replica failed to release. It is
	// longer than all the requests of one login step can take together.
	lockLifetime = 5 * time.Minute
	lockPoll     = 100 * time.Millisecond
)

// A table keeps logins where every replica finds them.
type table struct {
	store         *store.Store
	logins, locks *store.Table
}

// InStore returns an [oauth.Store] that replicas share.
func InStore(s *store.Store) oauth.Store {
	return &table{
		store:  s,
		logins: s.Table("logins", store.TableOptions{Synced: true}),
		locks:  s.Table("login-locks", store.TableOptions{}),
	}
}

func (t *table) Load(ctx context.Context, key string) ([]byte, error) {
	data, _, err := t.logins.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return data, err
}

func (t *table) Save(ctx context.Context, key string, data []byte) error {
	return t.logins.Put(ctx, key, data, 0)
}

func (t *table) Delete(ctx context.Context, key string) error { return t.logins.Delete(ctx, key, 0) }

// Lock is a row that names the replica that holds it.
func (t *table) Lock(ctx context.Context, key string) (unlock func(), err error) {
	// A write that is abandoned may still land, and nobody would release it.
	uninterrupted := context.WithoutCancel(ctx)
	for {
		rev, err := t.locks.Create(uninterrupted, key, []byte(t.store.Replica()), lockLifetime)
		if err == nil {
			return func() { _ = t.locks.Delete(uninterrupted, key, rev) }, nil
		}
		if errors.Is(err, store.ErrConflict) {
			err = t.breakIfDead(ctx, key)
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrConflict) {
			return nil, err
		}
		select {
		case <-time.After(lockPoll):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (t *table) breakIfDead(ctx context.Context, key string) error {
	holder, rev, err := t.locks.Get(ctx, key)
	if err != nil {
		return err
	}
	if alive, err := t.store.Alive(ctx, string(holder)); alive || err != nil {
		return err
	}
	return t.locks.Delete(ctx, key, rev)
}
