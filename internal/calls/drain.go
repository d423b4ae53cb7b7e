package calls

import (
	"context"
	"slices"
	"time"
)

const (
	drainPoll = 10 * time.Millisecond
	// handoverLimit is how long a drain waits for its last records to be stored.
	handoverLimit = 2 * time.Second
)

// Drain waits until ctx ends for the calls that run here. Of those that remain,
// it leaves to other replicas the ones that can go on there, and ends the rest
// as unknown. Followers that still wait then get [ErrStopping].
func (b *Book) Drain(ctx context.Context) {
	b.mu.Lock()
	b.draining = true
	b.mu.Unlock()
	poll(ctx, func() bool { return !slices.ContainsFunc(b.owned(), (*owner).running) })
	b.mu.Lock()
	again := b.closed
	b.closed = true
	b.mu.Unlock()
	if again {
		return
	}

	remaining := b.owned()
	for _, o := range remaining {
		if !o.stepDown() {
			o.abort(Replied, ErrStopping, ErrStopping.Error())
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), handoverLimit)
	defer cancel()
	poll(ctx, func() bool { return len(b.owned()) == 0 })
	for _, o := range b.owned() {
		o.mu.Lock()
		o.showUnsaved()
		o.mu.Unlock()
	}
	b.drained(ErrStopping)
}

// poll returns when done reports true, or ctx ends.
func poll(ctx context.Context, done func() bool) {
	for !done() {
		if pause(ctx, drainPoll) != nil {
			return
		}
	}
}

// running reports whether the call is worth waiting for.
func (o *owner) running() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.active() && o.now.Hold == nil
}

// stepDown leaves the call to the next replica that is asked for it, if that one could carry on with it.
func (o *owner) stepDown() bool {
	var left bool
	var runner Runner
	var serverTask string
	o.change(func() {
		serverTask = o.now.ServerTask
		if left = o.saving.position > 0 && (o.now.Hold != nil || serverTask != "" || o.repeatable()); left {
			runner = o.detach()
			o.saving.stepDown = true
		}
	})
	release(runner, serverTask)
	return left
}
