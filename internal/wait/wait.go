// Package wait puts a limit on waiting, for work that tells of its end by closing a channel.
package wait

import (
	"context"
	"time"
)

// Background runs f, and returns a channel that is closed when it is done.
func Background(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return done
}

// IsClosed reports whether c is closed now. A nil channel never is.
func IsClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Within reports whether c is closed before the limit has passed.
func Within(limit time.Duration, c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	case <-time.After(limit):
		return false
	}
}

// Sleep reports whether the whole time passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool { return !Within(d, ctx.Done()) }
