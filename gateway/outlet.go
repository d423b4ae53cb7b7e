package gateway

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// An outlet takes one request's messages back to its client. Event ids mean something only over HTTP.
type outlet interface {
	// send writes a message that comes before the answer. A nil message only opens the stream.
	send(eventID string, m *wire.Message) error
	// answer writes the last message. The status counts only if nothing was sent before.
	answer(status int, eventID string, m *wire.Message)
}

const (
	// heartbeat keeps proxies from closing a quiet stream.
	heartbeat = 20 * time.Second
	// A client gets transferPatience to send or take a message, and a second more for each slowestRate bytes.
	transferPatience = 30 * time.Second
	slowestRate      = 100 << 10
	// socketRoom is how much a socket takes without waiting for its reader.
	socketRoom = 16 << 10
	// measuredByServer is a body so short that net/http works out its Content-Length.
	measuredByServer = 1 << 10
)

func transferTime(bytes int) time.Duration {
	return transferPatience + time.Duration(bytes/slowestRate)*time.Second
}

var (
	jsonType  = []string{"application/json"}
	eventType = []string{"text/event-stream"}
)

// httpOutlet answers in plain JSON, unless something has to be sent first.
type httpOutlet struct {
	w http.ResponseWriter

	mu     sync.Mutex  // orders writes, which the heartbeat makes too
	beat   *time.Timer // set once the response is a stream
	closed bool
}

func (o *httpOutlet) send(eventID string, m *wire.Message) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.beat == nil {
		header := o.w.Header()
		header["Content-Type"] = eventType
		header.Set("Cache-Control", "no-store")
		header.Set("X-Accel-Buffering", "no")
		o.beat = time.AfterFunc(heartbeat, o.pulse)
	}
	if m == nil && eventID == "" {
		return o.flush(nil)
	}
	size := len(eventID)
	if m != nil {
		size += m.Size()
	}
	event := wire.AppendEvent(wire.Alloc(size), eventID, m)
	defer wire.Free(event)
	return o.flush(event)
}

func (o *httpOutlet) answer(status int, eventID string, m *wire.Message) {
	if o.streaming() {
		_ = o.send(eventID, m) // a client that has gone can resume, or is past caring
		return
	}
	body := m.Append(wire.Alloc(m.Size()))
	writeJSON(o.w, status, body)
	wire.Free(body)
}

func (o *httpOutlet) streaming() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.beat != nil
}

func (o *httpOutlet) pulse() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closed && o.flush([]byte(":\n\n")) == nil {
		o.beat.Reset(heartbeat)
	}
}

// close must be called before the handler returns.
func (o *httpOutlet) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed = true; o.beat != nil {
		o.beat.Stop()
	}
}

func (o *httpOutlet) flush(data []byte) error {
	control := http.NewResponseController(o.w)
	defer limitWrite(control, len(data))()
	if _, err := o.w.Write(data); err != nil {
		return err
	}
	return control.Flush()
}

// limitWrite keeps a client that stops reading from holding its handler for ever.
func limitWrite(control *http.ResponseController, bytes int) (lift func()) {
	_ = control.SetWriteDeadline(time.Now().Add(transferTime(bytes))) // a wrapped writer may have no deadlines
	return func() { _ = control.SetWriteDeadline(time.Time{}) }
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	header := w.Header()
	header["Content-Type"] = jsonType
	if len(body) > measuredByServer {
		header["Content-Length"] = []string{strconv.Itoa(len(body))}
	}
	if status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests {
		header.Set("Retry-After", "5")
	}
	if len(body) > socketRoom {
		defer limitWrite(http.NewResponseController(w), len(body))()
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) //nolint:gosec // it is JSON, and says so; of an error there is nobody to tell
}
