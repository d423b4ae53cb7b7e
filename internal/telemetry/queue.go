package telemetry

import (
	"context"
	"sync"
	"time"
)

// A queue hands items to one goroutine in batches, and drops them rather than make anyone wait.
type queue[T any] struct {
	limit   int           // on the weight of the items that wait
	linger  time.Duration // how long the first of a batch waits for others
	ready   chan struct{}
	closing chan struct{}
	done    chan struct{}

	mu      sync.Mutex
	items   []T
	weight  int
	dropped int
}

// newQueue starts the goroutine, which close ends. flush must not keep the slice.
func newQueue[T any](limit int, linger time.Duration, flush func(items []T, dropped int)) *queue[T] {
	q := &queue[T]{limit: limit, linger: linger, ready: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{})}
	go func() {
		defer close(q.done)
		var spare []T
		for open := true; open; {
			open = q.await()
			q.mu.Lock()
			items, dropped := q.items, q.dropped
			q.items, q.weight, q.dropped = spare, 0, 0
			q.mu.Unlock()
			flush(items, dropped)
			clear(items)
			spare = items[:0]
		}
	}()
	return q
}

func (q *queue[T]) await() (open bool) {
	select {
	case <-q.ready:
	case <-q.closing:
		return false
	}
	select {
	case <-time.After(q.linger):
		return true
	case <-q.closing:
		return false
	}
}

func (q *queue[T]) put(item *T, weight int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.items) > 0 && q.weight+weight > q.limit {
		q.dropped++
		return
	}
	q.items, q.weight = append(q.items, *item), q.weight+weight
	if len(q.items) == 1 {
		select {
		case q.ready <- struct{}{}:
		default:
		}
	}
}

// close waits for the last batch until ctx ends.
func (q *queue[T]) close(ctx context.Context) error {
	close(q.closing)
	select {
	case <-q.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
