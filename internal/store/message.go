package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// askTimeout applies to an Ask whose context has no deadline.
	askTimeout = 10 * time.Second
	// messageTTL is how long the parts of a large message wait to be read.
	messageTTL = 10 * time.Second
	pingToken  = "ping"
)

func topicSubject(topic string) string { return "holdfast.topic." + token(topic) }

func askSubject(replica, topicToken string) string {
	return "holdfast.ask." + token(replica) + "." + topicToken
}

// Broadcast sends data to every replica's listeners on a topic, this one's too.
// One sender's messages arrive in order, but any may be lost.
func (s *Store) Broadcast(topic string, data []byte) {
	if s.link.node.enter() != nil {
		return
	}
	defer s.link.node.leave()
	if message, err := s.wrap(context.Background(), data); err == nil {
		_ = s.link.conn.Publish(topicSubject(topic), message)
	}
}

// Listen calls f with each message on a topic, one at a time, until stopped.
func (s *Store) Listen(topic string, f func(data []byte)) (stop func()) {
	subscription, err := s.link.conn.Subscribe(topicSubject(topic), func(m *nats.Msg) {
		if data, err := s.unwrap(context.Background(), m.Data); err == nil {
			f(data)
		}
	})
	if err != nil { // the store is closed
		return func() {}
	}
	return func() { _ = subscription.Unsubscribe() }
}

// Ask sends data to one replica's handler of a topic, and returns its answer.
// It asks once. After any error but ErrUndelivered the handler may have run.
func (s *Store) Ask(ctx context.Context, replica, topic string, data []byte) ([]byte, error) {
	if err := s.link.node.enter(); err != nil {
		return nil, err
	}
	defer s.link.node.leave()
	message, err := s.wrap(ctx, data)
	if err != nil {
		return nil, err
	}
	waiting := ctx
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, askTimeout)
		defer cancel()
	}
	reply, err := s.link.conn.RequestWithContext(waiting, askSubject(replica, token(topic)), message)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, nats.ErrReconnectBufExceeded):
		return nil, ErrUndelivered
	case err != nil:
		return nil, fmt.Errorf("%w: replica %s did not answer: %s", ErrUnavailable, replica, err.Error())
	case len(reply.Data) == 0:
		return nil, fmt.Errorf("%w: replica %s could not answer", ErrUnavailable, replica)
	}
	return s.unwrap(ctx, reply.Data)
}

// Handle answers this replica's Asks on a topic until stopped, each on a
// goroutine of its own, which Close waits for.
func (s *Store) Handle(topic string, f func(data []byte) []byte) (stop func()) {
	key := token(topic)
	s.handlers.byToken.Store(key, &f)
	return func() { s.handlers.byToken.CompareAndDelete(key, &f) }
}

// answer serves one Ask. An empty reply is a refusal, or the answer to a ping.
func (s *Store) answer(m *nats.Msg) {
	handler, _ := s.handlers.byToken.Load(m.Subject[len(askSubject("", "")):])
	f, ok := handler.(*func([]byte) []byte)
	started := ok && s.handlers.start(func() {
		var reply []byte
		if data, err := s.unwrap(context.Background(), m.Data); err == nil {
			reply, _ = s.wrap(context.Background(), (*f)(data))
		}
		_ = m.Respond(reply)
	})
	if !started {
		_ = m.Respond(nil)
	}
}

// wrap makes one NATS message of data. If it is large, it travels by the shelf.
func (s *Store) wrap(ctx context.Context, data []byte) ([]byte, error) {
	p := newParcel(data)
	if p.Parts > 0 {
		if err := s.rows.admit(ctx, len(data)); err != nil {
			return nil, err
		}
	}
	if err := s.rows.storeParts(ctx, p, messageTTL); err != nil {
		return nil, err
	}
	return p.encode(), nil
}

func (s *Store) unwrap(ctx context.Context, message []byte) ([]byte, error) {
	p, err := decodeParcel(message, 0)
	if err != nil || p.Items != 1 {
		return nil, errCorrupt
	}
	items, err := s.rows.unpack(ctx, p)
	if err != nil {
		return nil, err
	}
	return items[0], nil
}

// handlers are the functions that answer Asks, and their goroutines.
type handlers struct {
	byToken sync.Map
	running sync.WaitGroup

	mu     sync.Mutex // guards closed, so that nothing starts during the wait
	closed bool
}

func (h *handlers) start(f func()) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.closed {
		h.running.Go(f)
	}
	return !h.closed
}

func (h *handlers) close() {
	h.mu.Lock()
	h.closed = true
	h.mu.Unlock()
	h.running.Wait()
}
