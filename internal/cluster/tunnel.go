package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/wait"
)

const (
	chunkSize = 256 << 10
	// window is how many unread bytes make a tunnel refuse more.
	window = 1 << 20
	// resendAfter is the wait for a chunk's receipt. A receiver without room
	// answers well within it.
	resendAfter = time.Second
	roomWait    = resendAfter / 2
	resendPause = 25 * time.Millisecond
	// peerCheck is how often a tunnel asks whether its other end lives.
	peerCheck = 200 * time.Millisecond
	// farewell bounds the attempts to tell the other end of a Close.
	farewell = 30 * time.Second
)

// Receipts for a frame or an opening.
const (
	taken   = "taken"
	notYet  = "not yet"
	unknown = "no such tunnel"
)

var (
	errPeerDied = errors.New("the other replica died")
	errRefused  = errors.New("the other replica has no such connection")
)

// A frame is a numbered chunk of one tunnel, or with the number 0 its end.
type frame struct {
	tunnel tunnelID
	number uint64
	chunk  []byte
}

func (f frame) encode() []byte {
	return slices.Concat(f.tunnel[:], binary.BigEndian.AppendUint64(nil, f.number), f.chunk)
}

func decodeFrame(data []byte) (f frame, ok bool) {
	const head = len(f.tunnel) + 8
	if len(data) < head {
		return f, false
	}
	return frame{tunnelID(data), binary.BigEndian.Uint64(data[len(f.tunnel):]), data[head:]}, true
}

// A tunnel is one end of a byte stream between two replicas. Each chunk is sent
// until it has a receipt and only then is the next, which gives order and flow
// control, and rides out a lost message.
type tunnel struct {
	store *store.Store
	id    tunnelID
	peer  string
	ctx   context.Context //nolint:containedctx // the tunnel's lifetime; its cause is what Read returns
	end   context.CancelCauseFunc

	writing sync.Mutex // held for a whole Write, and guards sent
	sent    uint64

	mu       sync.Mutex // guards unread and received
	unread   []byte
	received uint64
	arrived  chan struct{} // wakes the reader
	drained  chan struct{} // wakes a chunk that waits for room
}

func newTunnel(ctx context.Context, s *store.Store, id tunnelID, peer string) *tunnel {
	t := &tunnel{store: s, id: id, peer: peer, arrived: make(chan struct{}, 1), drained: make(chan struct{}, 1)}
	t.ctx, t.end = context.WithCancelCause(ctx)
	return t
}

// Read returns all that has arrived before it reports the tunnel's end.
func (t *tunnel) Read(p []byte) (int, error) {
	for len(p) > 0 {
		ended := context.Cause(t.ctx)
		if n := t.take(p); n > 0 {
			return n, nil
		}
		if ended != nil {
			return 0, ended
		}
		select {
		case <-t.arrived:
		case <-t.ctx.Done():
		}
	}
	return 0, nil
}

func (t *tunnel) take(p []byte) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := copy(p, t.unread)
	if t.unread = t.unread[n:]; len(t.unread) == 0 {
		t.unread = nil
	}
	wake(t.drained)
	return n
}

// Write counts as written every byte that may have arrived. The rest did not.
func (t *tunnel) Write(p []byte) (n int, err error) {
	t.writing.Lock()
	defer t.writing.Unlock()
	for chunk := range slices.Chunk(p, chunkSize) {
		t.sent++
		mayHaveArrived, err := t.send(t.ctx, frame{t.id, t.sent, chunk})
		if mayHaveArrived {
			n += len(chunk)
		}
		if err != nil {
			t.end(err)
			return n, fmt.Errorf("writing to replica %s: %w", t.peer, err)
		}
	}
	return n, nil
}

// send repeats a frame until the other end has taken it or ctx ends.
func (t *tunnel) send(ctx context.Context, f frame) (mayHaveArrived bool, err error) {
	for data := f.encode(); ctx.Err() == nil; {
		// An attempt is not cut short, which would leave its fate in doubt.
		attempt, cancel := context.WithTimeout(context.WithoutCancel(ctx), resendAfter)
		receipt, err := t.store.Ask(attempt, t.peer, frameTopic, data)
		cancel()
		switch string(receipt) {
		case taken:
			return true, nil
		case unknown:
			return mayHaveArrived, errRefused
		case notYet:
			continue
		}
		mayHaveArrived = mayHaveArrived || !errors.Is(err, store.ErrUndelivered)
		wait.Sleep(ctx, resendPause)
	}
	return mayHaveArrived, context.Cause(ctx)
}

// receive takes a frame from the other end, and returns its receipt.
func (t *tunnel) receive(f frame) string {
	if f.number == 0 {
		t.end(io.EOF)
		return taken
	}
	for patience := time.After(roomWait); ; {
		if receipt := t.offer(f); receipt != notYet {
			return receipt
		}
		select {
		case <-t.drained:
		case <-patience:
			return notYet
		}
	}
}

func (t *tunnel) offer(f frame) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case f.number <= t.received: // its receipt was lost
		return taken
	case t.ctx.Err() != nil:
		return unknown
	case len(t.unread) >= window:
		return notYet
	}
	t.unread, t.received = append(t.unread, f.chunk...), f.number
	wake(t.arrived)
	return taken
}

// Close ends the tunnel. What was written stays readable at the other end.
func (t *tunnel) Close() error {
	t.end(io.ErrClosedPipe)
	return nil
}

// watch breaks the tunnel if the other replica dies or ctx ends, and tells the
// other end of a Close.
func (t *tunnel) watch(ctx context.Context) {
	defer context.AfterFunc(ctx, func() { t.end(context.Cause(ctx)) })()
	for wait.Sleep(t.ctx, peerCheck) {
		if alive, err := t.store.Alive(t.ctx, t.peer); err == nil && !alive {
			t.end(errPeerDied)
		}
	}
	if errors.Is(context.Cause(t.ctx), io.ErrClosedPipe) {
		ctx, cancel := context.WithTimeout(ctx, farewell)
		defer cancel()
		_, _ = t.send(ctx, frame{tunnel: t.id})
	}
}

func wake(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
