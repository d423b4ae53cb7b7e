package client

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	maxParcels     = 8192
	maxOutboxBytes = 256 << 20
	batchBytes     = 64 << 10 // what a pipe holds

	// crowd is the number of requests in flight from which it pays to let
	// other callers join a write.
	crowd = 4
)

var (
	errOutboxFull   = errors.New("the server is not reading its input, and too many requests are queued for it")
	errOutboxClosed = errors.New("the connection has ended")
)

// parcel is one line on its way out.
type parcel struct {
	line    []byte    // from wire.Alloc
	written int       // how much of it has gone
	begun   bool      // whether it is too late to take it back
	request *exchange // nil for a notification or a response
}

// outbox writes lines to a stream, whole and in order, and never blocks a
// sender. It counts the bytes, so that it can say later which requests left.
type outbox struct {
	w        io.Writer
	tryWrite func([]byte) (int, error) // never blocks; nil where there is no such thing
	broken   func(error)
	distant  bool // each write is a round trip, so it takes all the parcels that fit
	writers  crew

	mu      sync.Mutex // held through tryWrite, never through w.Write
	queue   []parcel
	bytes   int   // in the queue
	written int64 // since the start
	busy    bool  // someone has undertaken to write the queue
	closed  bool
}

// push sends m. While the stream has room, the caller's goroutine does the writing.
func (o *outbox) push(m *Message, request *exchange, crowded bool) error {
	line := wire.AppendLine(wire.Alloc(m.Size()), m)
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.closed:
		return errOutboxClosed
	case len(o.queue) >= maxParcels || o.bytes >= maxOutboxBytes:
		return errOutboxFull
	}
	o.queue = append(o.queue, parcel{line: line, request: request})
	o.bytes += len(line)
	if o.busy {
		return nil
	}
	o.busy = true
	if crowded && o.tryWrite != nil {
		o.mu.Unlock()
		runtime.Gosched()
		o.mu.Lock()
	}
	o.writeWhatFits()
	o.busy = len(o.queue) > 0 && o.writers.spawn(o.drain)
	return nil
}

// writeWhatFits empties the queue as far as that does not block. It needs o.mu.
func (o *outbox) writeWhatFits() {
	for o.tryWrite != nil && len(o.queue) > 0 {
		data, joined := o.batch()
		n, _ := o.tryWrite(data) // the blocking write that follows meets the same error
		if joined {
			wire.Free(data)
		}
		if o.advance(n); n < len(data) {
			return
		}
	}
}

// batch returns the bytes for one write: in a new buffer, if it joins several parcels.
func (o *outbox) batch() (data []byte, joined bool) {
	first := o.queue[0].line[o.queue[0].written:]
	size, count := len(first), 1
	for ; count < len(o.queue) && size+len(o.queue[count].line) <= batchBytes; count++ {
		size += len(o.queue[count].line)
	}
	if count == 1 {
		return first, false
	}
	data = append(wire.Alloc(size), first...)
	for _, p := range o.queue[1:count] {
		data = append(data, p.line...)
	}
	return data, true
}

// begin notes, for the parcels in the next n bytes, where their requests will end in the stream. It needs o.mu.
func (o *outbox) begin(n int) {
	for i, covered := 0, 0; covered < n; i++ {
		p := &o.queue[i]
		covered += len(p.line) - p.written
		if !p.begun && p.request != nil {
			p.request.end = o.written + int64(covered-len("\n"))
		}
		p.begun = true
	}
}

// advance takes n written bytes off the queue. It needs o.mu.
func (o *outbox) advance(n int) {
	o.begin(n)
	done := 0
	for n > 0 {
		p := &o.queue[done]
		part := min(n, len(p.line)-p.written)
		p.written += part
		o.written += int64(part)
		n -= part
		if p.written == len(p.line) {
			o.bytes -= len(p.line)
			wire.Free(p.line)
			done++
		}
	}
	o.queue = slices.Delete(o.queue, 0, done)
}

// drain writes the queue out. Unless the stream is distant, it blocks on one
// parcel at a time, so that the others can still be taken back.
func (o *outbox) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 {
		data, joined := o.queue[0].line[o.queue[0].written:], false
		if o.distant {
			data, joined = o.batch()
		}
		o.begin(len(data))
		o.mu.Unlock()
		n, err := o.w.Write(data)
		if joined {
			wire.Free(data)
		}
		o.mu.Lock()
		o.advance(n)
		if err != nil {
			o.broken(err) // busy stays set: nothing more is written
			return
		}
		o.writeWhatFits()
	}
	o.busy = false
}

// withdraw takes a request back, unless it has begun to leave.
func (o *outbox) withdraw(x *exchange) (sent bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if x.end == 0 {
		o.discard(func(p parcel) bool { return p.request == x })
	}
	return x.end != 0
}

// discard needs o.mu.
func (o *outbox) discard(unwanted func(parcel) bool) {
	o.queue = slices.DeleteFunc(o.queue, func(p parcel) bool {
		if p.begun || !unwanted(p) {
			return false
		}
		o.bytes -= len(p.line)
		return true
	})
}

// close takes back every request that it can and accepts no more. The channel is closed once the writing has stopped.
func (o *outbox) close() <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.discard(func(p parcel) bool { return p.request != nil })
	return o.writers.dismiss()
}

// wasRead reports whether the whole of a request lies before the stream's last unread bytes.
// It is meaningful once the writing has stopped.
func (o *outbox) wasRead(x *exchange, unread int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return x.end != 0 && x.end <= o.written-int64(unread)
}
