package client

import (
	"context"
	"sync"
	"time"
)

var alreadyClosed = func() <-chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// background runs f, and returns a channel that is closed when it is done.
func background(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return done
}

// within reports whether c is closed before the limit has passed.
func within(limit time.Duration, c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	case <-time.After(limit):
		return false
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool { return !within(d, ctx.Done()) }

// crew is a WaitGroup that may be asked for more work while it is waited for, and then declines.
type crew struct {
	mu        sync.Mutex
	dismissed bool // guarded by mu
	working   sync.WaitGroup
}

func (c *crew) spawn(f func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.dismissed {
		c.working.Go(f)
	}
	return !c.dismissed
}

// dismiss returns a channel that is closed when the work under way is done.
func (c *crew) dismiss() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dismissed = true
	return background(c.working.Wait)
}

// backoff paces the reopening of a long-lived stream.
type backoff struct {
	delay time.Duration
}

// after returns how long to wait after a stream that was opened at that time.
func (b *backoff) after(opened time.Time) time.Duration {
	const shortest, longest, healthy = 250 * time.Millisecond, 30 * time.Second, 10 * time.Second
	if time.Since(opened) > healthy {
		b.delay = 0
	}
	b.delay = min(max(2*b.delay, shortest), longest)
	return b.delay
}
