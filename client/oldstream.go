package client

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// oldStream is the event stream of the HTTP+SSE transport of 2024-11-05. Its
// first event says where to post, and the session lasts as long as it does.
type oldStream struct {
	opened chan struct{} // closed once url or err is set
	url    *url.URL
	err    error
}

func (s *oldStream) endpoint(ctx context.Context) (*url.URL, error) {
	select {
	case <-s.opened:
		return s.url, s.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (r *remote) openOldStream() {
	r.old = &oldStream{opened: make(chan struct{})}
	r.crew.spawn(func() { r.conn.end(r.readOldStream()) })
}

func (r *remote) readOldStream() error {
	s := r.old
	body, err := r.get(r.conn.open, "", nil)
	if err != nil {
		s.err = err
		close(s.opened)
		return err
	}
	defer body.Close()
	events := r.events(body)
	s.url, s.err = r.readEndpoint(events)
	close(s.opened)
	if s.err != nil {
		return s.err
	}
	return fmt.Errorf("%w: %w", ErrSessionLost, r.readEvents(events, nil, new(bookmark)))
}

func (r *remote) readEndpoint(events *wire.EventReader) (*url.URL, error) {
	for {
		event, err := events.Next()
		if err != nil {
			return nil, fmt.Errorf("the server's event stream named no endpoint: %w", err)
		}
		if event.Type != "endpoint" {
			continue
		}
		endpoint, err := r.url.Parse(string(event.Data))
		if err != nil || !sameOrigin(r.url, endpoint) {
			return nil, errors.New("the server's event stream named an endpoint outside its own origin")
		}
		return endpoint, nil
	}
}
