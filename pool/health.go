package pool

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	pingInterval = 30 * time.Second
	pingTimeout  = 20 * time.Second
)

// watchHealth replaces a server that has nothing to do and does not answer.
func (in *instance) watchHealth(ctx context.Context) {
	for sleep(ctx, pingInterval) {
		since := time.Now().Add(-pingInterval)
		if !in.silentSince(since) {
			continue
		}
		pingCtx, cancel := context.WithTimeout(ctx, pingTimeout)
		err := in.conn.Ping(pingCtx)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) && in.silentSince(since) {
			in.connection.lose(in, fmt.Errorf("it did not answer a ping within %v", pingTimeout))
		}
	}
}

// silentSince reports whether the server has no call running, and has answered none since then.
func (in *instance) silentSince(t time.Time) bool {
	in.connection.pool.mu.Lock()
	defer in.connection.pool.mu.Unlock()
	return len(in.calls) == 0 && !in.lastHeard.After(t)
}

// sleep returns false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
