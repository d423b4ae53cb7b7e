package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// patience bounds the wait for any one thing.
const patience = time.Minute

// A lab is what one part works with. It owns all that the part starts.
//
// As in a test, a failure ends the part at once, through [check] and [must].
// So those, and whatever calls them, belong on the part's own goroutine. A [step] returns its error.
type lab struct {
	programs
	*report
	ctx      context.Context
	dir      string
	duration time.Duration
	quick    bool
	peers    []peer

	mu       sync.Mutex // guards cleanups, and is held while they run
	cleanups []func()
}

type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func (l *lab) run(ctx context.Context, p part) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 10*patience+100*l.duration, errors.New("it is stuck"))
	defer cancel()
	l.ctx = ctx
	// Ending the part's processes also frees whatever waits for one.
	defer context.AfterFunc(ctx, func() { l.unwind(0) })()
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = errors.Join(context.Cause(ctx), cause.error)
		default:
			panic(cause)
		}
	}()
	l.apart(p)
	return nil
}

// apart runs p, and then ends what p started.
func (l *lab) apart(p part) {
	l.mu.Lock()
	mark := len(l.cleanups)
	l.mu.Unlock()
	defer l.unwind(mark)
	p(l)
}

func (l *lab) cleanup(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cleanups = append(l.cleanups, f)
}

func (l *lab) unwind(mark int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	mark = min(mark, len(l.cleanups))
	for _, f := range slices.Backward(l.cleanups[mark:]) {
		f()
	}
	l.cleanups = l.cleanups[:mark]
}

// sized chooses by -quick.
func (l *lab) sized[T any](full, quick T) T {
	if l.quick {
		return quick
	}
	return full
}

func (l *lab) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-l.ctx.Done():
		check(l.ctx.Err())
	}
}

// await tries until it succeeds.
func (l *lab) await(what string, try func() error) {
	end := time.Now().Add(patience)
	for err := try(); err != nil; err = try() {
		if time.Now().After(end) {
			check(fmt.Errorf("waiting for %s: %w", what, err))
		}
		l.sleep(10 * time.Millisecond)
	}
}
