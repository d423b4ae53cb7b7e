package client

import "time"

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
