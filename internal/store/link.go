package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// failover is how long requests wait for a broken connection to move to
	// another node. After that they fail at once.
	failover   = time.Second
	retryPause = 20 * time.Millisecond
)

var errDisconnected = fmt.Errorf("%w: not connected to NATS", ErrUnavailable)

// A link is a connection to NATS, and the rules for waiting on it.
type link struct {
	conn      *nats.Conn
	jetstream jetstream.JetStream
	attempt   time.Duration // the wait for one answer
	patience  time.Duration // the wait for one request, over all its attempts
	brokenAt  atomic.Pointer[time.Time]
	node      *node // nil unless the server is embedded
}

// dial connects to an outside cluster, waiting for it if it is down.
func dial(ctx context.Context, o Options, logger *slog.Logger) (*link, error) {
	options := []nats.Option{
		nats.PingInterval(time.Second), // leave a frozen node before the lease runs out
		nats.MaxPingsOutstanding(2),
		nats.Timeout(time.Second),
		nats.FlusherTimeout(3 * time.Second),
	}
	if o.OnReconnect != nil {
		options = append(options, nats.ReconnectHandler(func(*nats.Conn) { o.OnReconnect() }))
	}
	if o.Credentials != "" {
		options = append(options, nats.UserCredentials(o.Credentials))
	}
	if o.CAFile != "" {
		options = append(options, nats.RootCAs(o.CAFile))
	}
	if o.CertFile != "" {
		options = append(options, nats.ClientCert(o.CertFile, o.KeyFile))
	}
	l := &link{attempt: time.Second, patience: 3 * time.Second}
	err := await(ctx, logger, func() error { return dialError(l.connect(o.URL, options...)) })
	if err != nil {
		return nil, err
	}
	return l, nil
}

// dialError tells a server that is down from a mistake that waiting cannot cure.
func dialError(err error) error {
	if err == nil {
		return nil
	}
	if _, ok := errors.AsType[*url.Error](err); ok {
		// The error quotes the URL, which may hold a password.
		return errors.New("the NATS URL is malformed: write it as nats://HOST:PORT")
	}
	network, ok := errors.AsType[*net.OpError](err)
	if ok && network.Op != "remote error" || errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return fmt.Errorf("connecting to NATS: %w", err)
}

func (l *link) connect(address string, options ...nats.Option) (err error) {
	l.conn, err = nats.Connect(address, append(options,
		nats.Name("holdfast"),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(100*time.Millisecond),
		nats.ReconnectJitter(50*time.Millisecond, 50*time.Millisecond),
		nats.ReconnectBufSize(-1), // a write that was given up must not be sent later
		nats.DisconnectErrHandler(func(*nats.Conn, error) { l.brokenAt.Store(new(time.Now())) }),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // the default prints
	)...)
	if err != nil {
		return err
	}
	l.jetstream, err = jetstream.New(l.conn)
	return err
}

// down reports whether there is no point in waiting for an answer.
func (l *link) down() bool {
	if l.conn.IsConnected() {
		return false
	}
	since := l.brokenAt.Load()
	return l.conn.IsClosed() || since != nil && time.Since(*since) > failover
}

// persist repeats a request for as long as it fails with a transientError and
// patience lasts.
func (l *link) persist(ctx context.Context, request func(context.Context) error) error {
	if err := l.node.enter(); err != nil {
		return err
	}
	defer l.node.leave()
	for deadline := time.Now().Add(l.patience); !l.down(); {
		attempt, cancel := context.WithTimeout(ctx, min(l.attempt, time.Until(deadline)))
		err := request(attempt)
		cancel()
		if _, again := errors.AsType[transientError](err); !again {
			return err
		}
		if err := sleep(ctx, retryPause); err != nil {
			return err
		}
		if time.Now().After(deadline) {
			// The cause is only quoted: its deadline is not the caller's.
			return fmt.Errorf("%w: %s", ErrUnavailable, err.Error())
		}
	}
	return errDisconnected
}

// await repeats a step of starting up for as long as the store is unavailable.
func await(ctx context.Context, logger *slog.Logger, step func() error) error {
	var reported time.Time
	for {
		err := step()
		if !errors.Is(err, ErrUnavailable) {
			return err
		}
		if time.Since(reported) > 10*time.Second {
			logger.WarnContext(ctx, "waiting for NATS", "cause", err)
			reported = time.Now()
		}
		if ended := sleep(ctx, 200*time.Millisecond); ended != nil {
			return errors.Join(ended, err)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
