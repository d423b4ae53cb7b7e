package shim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	// maxLineBytes only bounds memory. The daemon enforces the configured limit, and names it.
	maxLineBytes = 1 << 30
	// farewell is how long a client that has closed its end may still get answers.
	farewell = 2 * time.Second

	dialAttempts       = 3
	minPause, maxPause = 50 * time.Millisecond, 30 * time.Second
)

// Stopping is the notification by which a daemon says that it is draining. It would refuse
// new requests, so the shim keeps them for the next one.
const Stopping = "holdfast/stopping"

// A Dialer opens a stream to the daemon. If none runs it starts one, where start allows that.
type Dialer func(ctx context.Context, start bool) (io.ReadWriteCloser, error)

// shim's fields belong to the goroutine in Run, except talk, out and progress, which a link's reader shares.
type shim struct {
	dial Dialer
	talk *conversation
	out  *output
	log  io.Writer
	// progress wakes relay after a line from the daemon, which may be the last that it waits for.
	progress chan struct{}

	link    *link // nil while there is no daemon
	failure error // why the last attempt to start one failed

	retry <-chan time.Time // nil while there is a daemon
	pause time.Duration
}

// Run relays between a client and the daemon until the client leaves or ctx ends.
// It writes only protocol to stdout. Its error is why it ended without a daemon.
func Run(ctx context.Context, dial Dialer, stdin io.Reader, stdout, stderr io.Writer) error {
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	s := &shim{dial: dial, talk: newConversation(), out: &output{to: stdout, broken: leave}, log: stderr, progress: make(chan struct{}, 1)}

	// A blocked read of stdin cannot be interrupted, so this goroutine ends with the client or the process.
	lines := make(chan []byte, 64)
	go func() {
		s.readClient(ctx, stdin, lines)
		close(lines)
		time.AfterFunc(farewell, leave)
	}()

	s.connect(ctx, true)
	s.relay(ctx, lines)
	if s.link != nil {
		s.link.close()
		// The last answer may still be on its way to stdout.
		select {
		case <-s.link.ended:
		case <-ctx.Done():
		}
	}
	return s.failure
}

func (s *shim) readClient(ctx context.Context, stdin io.Reader, lines chan<- []byte) {
	for in := wire.NewLineReader(stdin, maxLineBytes); ; {
		line, err := in.Next()
		if tooLarge, ok := errors.AsType[*wire.TooLargeError](err); ok {
			id, _ := wire.SalvageID(tooLarge.Ends)
			s.out.send(wire.NewFailure(id, wire.Errorf(wire.CodeInvalidRequest, "%v", err)))
			continue
		}
		if err != nil {
			return
		}
		select {
		case lines <- bytes.TrimSpace(line):
		case <-ctx.Done():
			return
		}
	}
}

func (s *shim) relay(ctx context.Context, lines <-chan []byte) {
	for ctx.Err() == nil && (lines != nil || s.talk.waiting()) {
		var lost, progress <-chan struct{}
		if s.link != nil {
			lost = s.link.ended
		}
		if lines == nil {
			progress = s.progress
		}
		select {
		case line, open := <-lines:
			if open {
				s.forward(ctx, line)
			} else {
				lines = nil
			}
		case <-lost:
			s.lose()
		case <-s.retry:
			// With nothing to wait for, a daemon that was stopped stays stopped.
			s.connect(ctx, s.talk.needsDaemon())
		case <-progress:
		case <-ctx.Done():
		}
	}
}

func (s *shim) forward(ctx context.Context, line []byte) {
	if s.link == nil {
		s.connect(ctx, true)
	}
	line, requests := s.talk.fromClient(line)
	switch {
	case s.link == nil:
		s.out.send(s.talk.abandon(s.failure)...)
	case len(requests) > 0 && s.talk.draining(): // they stay in the backlog
	case line != nil && s.link.deliver(line):
		s.talk.delivered(requests...)
	}
}

// pass gives the client a line from the daemon.
func (s *shim) pass(line []byte) {
	s.out.write(s.talk.fromDaemon(line))
	select {
	case s.progress <- struct{}{}:
	default:
	}
}

// lose deals with the end of a link whose every answer has been read.
func (s *shim) lose() {
	if time.Since(s.link.opened) > maxPause {
		s.pause = 0
	}
	s.link.close()
	s.link = nil
	s.out.send(s.talk.interrupt()...)
	s.retryLater()
}

func (s *shim) retryLater() {
	s.pause = min(max(2*s.pause, minPause), maxPause)
	s.retry = time.After(s.pause)
}

// connect finds a daemon and brings it up to date. If it cannot, it answers what waits.
func (s *shim) connect(ctx context.Context, start bool) {
	link, err := s.open(ctx, start)
	if err != nil {
		if start && ctx.Err() == nil {
			s.report(err)
			s.out.send(s.talk.abandon(err)...)
		}
		s.retryLater()
		return
	}
	s.link, s.retry, s.failure = link, nil, nil
	s.out.send(s.talk.changes()...)
	go link.read(s.pass)

	for _, m := range s.talk.setup() {
		link.deliver(m.Append(nil))
	}
	for _, r := range s.talk.backlog() {
		if link.deliver(r.line) {
			s.talk.delivered(r)
		}
	}
}

// open tries more than once, since a dying daemon's socket still accepts for a moment.
func (s *shim) open(ctx context.Context, start bool) (*link, error) {
	for attempt := 1; ; attempt++ {
		link, err := openLink(ctx, s.dial, start, s.talk.handshake())
		if err == nil || !start || attempt == dialAttempts {
			return link, err
		}
		select {
		case <-time.After(minPause):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// report tells the client's log of a failure, once for each cause in a row.
func (s *shim) report(err error) {
	if s.failure == nil || s.failure.Error() != err.Error() {
		fmt.Fprintln(s.log, "holdfast:", wire.Printable(err.Error()))
	}
	s.failure = err
}

// output is the client's end of the conversation.
type output struct {
	mu     sync.Mutex // keeps lines whole
	to     io.Writer
	broken func() // called when the client is found to have gone
}

func (o *output) send(messages ...*wire.Message) {
	for _, m := range messages {
		o.write(m.Append(nil))
	}
}

func (o *output) write(line []byte) {
	if line == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, err := o.to.Write(append(line, '\n')); err != nil {
		o.broken()
	}
}
