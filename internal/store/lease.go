package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	leaseTTL   = 5 * time.Second
	renewEvery = time.Second
	// leaseTrust is how long after asking for a renewal its holder relies on it.
	leaseTrust = leaseTTL - 500*time.Millisecond
	// leaseGrace is how long a replica that cannot renew keeps its id, without
	// writing. It outlasts a NATS election (up to 9 s), in which nobody can renew
	// or revoke, so that losing one node of three does not end every call.
	leaseGrace = 20 * time.Second

	leaseShelfBytes = 16 << 20
	leaseHeld       = "held"
	leaseRevoked    = "revoked"
)

var errLapsed = fmt.Errorf("%w: this replica's lease could not be renewed", ErrUnavailable)

// A Lease is a replica's right to own things under one id.
type Lease struct {
	replica string
	ctx     context.Context //nolint:containedctx // the lease's lifetime, for others to wait on
	end     context.CancelCauseFunc
	inbox   *nats.Subscription
	renewed atomic.Pointer[time.Time] // nil when embedded: the folder's lock needs no renewal
}

// Replica returns the id, which is never used again once the lease has ended.
func (l *Lease) Replica() string { return l.replica }

// Context ends, with the cause ErrFenced, when the lease does. Others may then
// take over whatever was owned under its id.
func (l *Lease) Context() context.Context { return l.ctx }

// check returns nil if the holder may write now.
func (l *Lease) check() error {
	if l.ctx.Err() != nil {
		return ErrFenced
	}
	if l.age() > leaseTrust {
		return errLapsed
	}
	return nil
}

func (l *Lease) age() time.Duration {
	renewed := l.renewed.Load()
	if renewed == nil {
		return 0
	}
	return time.Since(*renewed)
}

func (l *Lease) abandon() {
	l.end(ErrFenced)
	_ = l.inbox.Unsubscribe() // fails only if it is gone already
}

// Lease returns the newest lease, which may have ended.
func (s *Store) Lease() *Lease { return s.lease.Load() }

// Replica returns this replica's id: new for each run, and after a lost lease.
func (s *Store) Replica() string { return s.Lease().replica }

func (s *Store) fence() error { return s.Lease().check() }

// Run keeps the lease, and takes a new one if it is lost, until ctx ends. It
// must outlast the last write.
func (s *Store) Run(ctx context.Context) error {
	if !s.Clustered() {
		<-ctx.Done()
		return nil
	}
	for ctx.Err() == nil {
		pause := renewEvery
		if s.keepLease(ctx) != nil {
			pause /= 10
		}
		_ = sleep(ctx, pause)
	}
	return nil
}

func (s *Store) keepLease(ctx context.Context) error {
	s.leasing.Lock()
	defer s.leasing.Unlock()
	if s.resigned {
		return nil
	}
	if l := s.Lease(); l.ctx.Err() == nil {
		err := s.renew(ctx, l)
		if !errors.Is(err, ErrFenced) && (err == nil || l.age() < leaseGrace) {
			return err
		}
		s.logger.WarnContext(ctx, "lost the lease", "replica", l.replica, "cause", err)
		l.abandon()
	}
	return s.acquire(ctx)
}

// acquire takes a lease under a new id.
func (s *Store) acquire(ctx context.Context) (err error) {
	l := &Lease{replica: rand.Text()}
	l.ctx, l.end = context.WithCancelCause(context.Background())
	if l.inbox, err = s.link.conn.Subscribe(askSubject(l.replica, "*"), s.answer); err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if s.Clustered() {
		if err := s.renew(ctx, l); err != nil {
			l.abandon()
			return err
		}
		s.logger.InfoContext(ctx, "joined the cluster", "replica", l.replica)
	}
	s.lease.Store(l)
	return nil
}

// renew succeeds even if the lease has expired, provided nobody has revoked it.
func (s *Store) renew(ctx context.Context, l *Lease) error {
	asked := time.Now()
	if l.age() > leaseGrace {
		return ErrFenced // the revocation may have expired too
	}
	_, err := s.leases.replace(ctx, l.replica, newParcel([]byte(l.replica), []byte(leaseHeld)), leaseTTL, func(old parcel) error {
		if row, _ := s.leases.row(ctx, old); string(row.Value) == leaseRevoked {
			return ErrFenced
		}
		return nil
	})
	if err == nil {
		l.renewed.Store(&asked)
	}
	return err
}

// resign ends the lease and tells the others. If that fails they find out.
func (s *Store) resign() {
	s.leasing.Lock()
	defer s.leasing.Unlock()
	s.resigned = true
	l := s.Lease()
	if l == nil {
		return
	}
	l.abandon()
	if s.Clustered() && s.link.conn.IsConnected() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.leases.Put(ctx, l.replica, []byte(leaseRevoked), revocationTTL)
	}
}
