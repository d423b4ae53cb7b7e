package store

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/singleflight"
)

const (
	// revocationTTL is far beyond leaseGrace, after which no holder renews.
	revocationTTL = time.Hour
	// absence is how long a replica must be off the network to lose a lease that
	// is still running: long enough to move to another NATS node.
	absence     = 750 * time.Millisecond
	pingTimeout = 400 * time.Millisecond
	// A replica seen alive is taken to be so for aliveFor. The dead stay dead:
	// deadFor only bounds the memory.
	aliveFor = 100 * time.Millisecond
	deadFor  = time.Minute
)

// verdicts lets the many callers that watch one replica share one inquiry.
type verdicts struct {
	inquiries singleflight.Group

	mu     sync.Mutex // guards recent
	recent map[string]verdict
}

type verdict struct {
	alive bool
	until time.Time
}

// Alive reports whether a replica holds its lease. False is final: the lease
// has been revoked. An error proves nothing.
func (s *Store) Alive(ctx context.Context, replica string) (bool, error) {
	if own := s.Lease(); replica == own.replica && own.check() == nil {
		return true, nil
	}
	if !s.Clustered() {
		return false, nil
	}
	if v := s.verdicts.get(replica); time.Now().Before(v.until) {
		return v.alive, nil
	}
	inquiry := s.verdicts.inquiries.DoChan(replica, func() (any, error) {
		alive, err := s.inquire(context.WithoutCancel(ctx), replica)
		if err == nil {
			s.verdicts.put(replica, alive)
		}
		return alive, err
	})
	select {
	case result := <-inquiry:
		return result.Val == true, result.Err
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// inquire revokes the lease of a replica that is gone, or silent with its lease
// expired. The swap fails if the replica has renewed in the meantime.
func (s *Store) inquire(ctx context.Context, replica string) (alive bool, err error) {
	state, rev, err := s.leases.Get(ctx, replica)
	switch {
	case errors.Is(err, ErrNotFound):
		if !s.gone(ctx, replica, true) {
			return true, nil
		}
		_, err = s.leases.Create(ctx, replica, []byte(leaseRevoked), revocationTTL)
	case err != nil, string(state) == leaseRevoked:
		return false, err
	case !s.gone(ctx, replica, false):
		return true, nil
	default:
		_, err = s.leases.Update(ctx, replica, []byte(leaseRevoked), rev, revocationTTL)
	}
	if errors.Is(err, ErrConflict) {
		return s.inquire(ctx, replica)
	}
	return false, err
}

// gone pings a replica. Silence counts only once its lease has expired.
func (s *Store) gone(ctx context.Context, replica string, expired bool) bool {
	for start := time.Now(); time.Since(start) < absence; {
		ping, cancel := context.WithTimeout(ctx, pingTimeout)
		_, err := s.link.conn.RequestWithContext(ping, askSubject(replica, pingToken), nil)
		cancel()
		if !errors.Is(err, nats.ErrNoResponders) {
			return err != nil && expired
		}
		_ = sleep(ctx, absence/15)
	}
	return true
}

func (v *verdicts) get(replica string) verdict {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.recent[replica]
}

func (v *verdicts) put(replica string, alive bool) {
	now, lifetime := time.Now(), deadFor
	if alive {
		lifetime = aliveFor
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.recent == nil {
		v.recent = map[string]verdict{}
	}
	maps.DeleteFunc(v.recent, func(_ string, old verdict) bool { return now.After(old.until) })
	v.recent[replica] = verdict{alive, now.Add(lifetime)}
}
