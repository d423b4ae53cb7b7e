package client

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/holdfast-mcp/holdfast/internal/wait"
)

var errTakenBack = errors.New("the request was taken back")

// delivery records whether net/http has been given the last byte of a request.
// Until it has, the server cannot have it. Unlike a trace, this holds for every RoundTripper.
type delivery struct {
	mu   sync.Mutex
	body *upload // the only one that may still be read; guarded by mu
	sent bool    // guarded by mu
}

// seal stops the current upload where it is, and reports whether it was complete.
func (d *delivery) seal() (sent bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.body = nil
	return d.sent
}

// refused records proof that the server did not act on what it was sent.
func (d *delivery) refused() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.body, d.sent = nil, false
}

func (d *delivery) open(ctx context.Context, body []byte) io.ReadCloser {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.body = &upload{delivery: d, cancelled: ctx.Done(), rest: body}
	return io.NopCloser(d.body)
}

// upload is a request's body. net/http cannot rewind it, and so never sends it again.
type upload struct {
	*delivery
	cancelled <-chan struct{}
	rest      []byte
}

func (u *upload) Read(p []byte) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case len(u.rest) == 0:
		return 0, io.EOF
	case u.body != u || wait.IsClosed(u.cancelled):
		return 0, errTakenBack
	}
	n := copy(p, u.rest)
	u.rest = u.rest[n:]
	u.sent = len(u.rest) == 0
	return n, nil
}
