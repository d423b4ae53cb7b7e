package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"
)

// embedded is NATS inside this process. It takes two servers, because syncing
// each write is a setting of a whole server and makes it thirty times slower.
type embedded struct {
	lock          *flock.Flock // NATS takes none, and two servers would corrupt one folder
	quick, synced node
}

func embed(dir string) (*embedded, error) {
	if dir == "" {
		return nil, errors.New("the store needs a folder or a NATS URL")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("making the store's folder: %w", err)
	}
	if err := os.Chmod(dir, 0o700); err != nil { //nolint:gosec // a folder needs its search bit
		return nil, fmt.Errorf("making the store's folder private: %w", err)
	}
	e := &embedded{lock: flock.New(filepath.Join(dir, "lock"))}
	if locked, err := e.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking the store: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another gateway is using the store in %s: end it with `holdfast stop`", dir)
	}

	var g errgroup.Group
	g.Go(func() error { return e.quick.open(filepath.Join(dir, "quick"), false) })
	g.Go(func() error { return e.synced.open(filepath.Join(dir, "synced"), true) })
	if err := g.Wait(); err != nil {
		e.close()
		return nil, fmt.Errorf("opening the store in %s: %w", dir, err)
	}
	return e, nil
}

func (e *embedded) close() {
	e.quick.stop()
	e.synced.stop()
	_ = e.lock.Unlock()
}
