package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	defaultRetention = 24 * time.Hour
	defaultMaxBytes  = 2 << 30
)

// Options say where the store is and how much it keeps.
type Options struct {
	// Dir is the folder of the embedded store. It is unused if URL is set.
	Dir string
	// URL names an outside NATS server, or several, separated by commas.
	URL string
	// Credentials is the path of a NATS credentials file.
	Credentials string
	// CAFile, CertFile and KeyFile are PEM files for TLS to the outside server.
	CAFile, CertFile, KeyFile string

	// Retention is how long a log's records are kept. The default is 24 hours.
	Retention time.Duration
	// MaxBytes bounds one copy of the data. The default is 2 GiB.
	MaxBytes int64

	// OnReconnect is called when the outside server is back in reach. Broadcasts
	// made meanwhile are lost. It must not block.
	OnReconnect func()
	Logger      *slog.Logger
}

// A Store is one replica's access to the shared state.
type Store struct {
	logger   *slog.Logger
	embedded *embedded // nil with an outside cluster
	link     *link

	logs, rows, synced *shelf
	leases             *Table // nil when embedded

	lease    atomic.Pointer[Lease]
	verdicts verdicts
	handlers handlers
	closing  sync.Once

	leasing  sync.Mutex // held to change the lease, and guards resigned
	resigned bool
}

// Open opens the store and takes a lease. It waits for an outside cluster that
// is not up yet, until ctx ends.
func Open(ctx context.Context, o Options) (*Store, error) {
	s := &Store{logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler))}
	if err := s.open(ctx, o); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, o Options) (err error) {
	var syncedLink *link
	if o.URL == "" {
		if s.embedded, err = embed(o.Dir); err != nil {
			return err
		}
		s.link, syncedLink = s.embedded.quick.link, s.embedded.synced.link
	} else {
		if s.link, err = dial(ctx, o, s.logger); err != nil {
			return err
		}
		syncedLink = s.link
	}

	size := cmp.Or(o.MaxBytes, defaultMaxBytes)
	s.logs = newLogShelf(s.link, size/4*3, cmp.Or(o.Retention, defaultRetention))
	s.rows = newRowShelf(s.link, "rows", size/8)
	s.synced = newRowShelf(syncedLink, "synced", size/8)
	shelves := []*shelf{s.logs, s.rows, s.synced}
	if s.Clustered() {
		// Leases have a shelf to themselves so that a full store kills no replica.
		s.leases = &Table{shelf: newRowShelf(s.link, "leases", leaseShelfBytes), fence: func() error { return nil }}
		shelves = append(shelves, s.leases.shelf)
	}

	return await(ctx, s.logger, func() error {
		var g errgroup.Group
		for _, sh := range shelves {
			g.Go(func() error { return sh.provide(ctx) })
		}
		if err := g.Wait(); err != nil {
			return err
		}
		return s.acquire(ctx)
	})
}

// Close gives up the lease, so that other replicas take over at once, and
// releases everything.
func (s *Store) Close() {
	s.closing.Do(func() {
		s.resign()
		s.handlers.close()
		switch {
		case s.embedded != nil:
			s.embedded.close()
		case s.link != nil:
			s.link.conn.Close()
		}
	})
}

// Clustered reports whether other replicas can exist.
func (s *Store) Clustered() bool { return s.embedded == nil }

// Retention returns how long a log's records are kept.
func (s *Store) Retention() time.Duration { return s.logs.config.MaxAge }

// Ready returns nil if the store can be used now, and otherwise why not.
func (s *Store) Ready() error {
	if s.Clustered() && !s.link.conn.IsConnected() { // an embedded one may be dozing
		return errDisconnected
	}
	return s.fence()
}

// Secret returns the 32 random bytes that every replica knows by this name.
func (s *Store) Secret(ctx context.Context, name string) ([]byte, error) {
	secrets := s.Table("store.secrets", TableOptions{Synced: true})
	for {
		secret, _, err := secrets.Get(ctx, name)
		if !errors.Is(err, ErrNotFound) {
			return secret, err
		}
		secret = make([]byte, 32)
		rand.Read(secret)
		if _, err := secrets.Create(ctx, name, secret, 0); err != nil && !errors.Is(err, ErrConflict) {
			return nil, err
		}
	}
}
