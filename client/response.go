package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	eventStream  = "text/event-stream"
	probeTimeout = 5 * time.Second
)

var errNoAnswer = errors.New("the server's response holds no answer")

// exchange posts a request and sees to it that it ends, one way or another.
func (r *remote) exchange(ctx context.Context, x *exchange, e errand) {
	err := r.converse(ctx, x, e)
	if errors.Is(err, ErrSessionLost) {
		r.conn.end(err)
	}
	if err != nil && r.conn.awaits(x) {
		r.noteFailure(err, x)
		r.conn.fail(x, x.delivery.seal(), err)
	}
}

// converse returns the error for x, should it still lack an answer; nil if that is to come on the old event stream.
func (r *remote) converse(ctx context.Context, x *exchange, e errand) error {
	if x.isWork() && r.doubted.Load() {
		if r.refusesPing(ctx) {
			return ErrSessionLost
		}
		r.doubted.Store(false)
	}
	response, err := r.do(ctx, e)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		inSession := r.old != nil || e.header.Get(wire.HeaderSession) != ""
		return r.refusal(ctx, x, response, inSession)
	}
	if session := response.Header.Get(wire.HeaderSession); session != "" && x.method == "initialize" {
		r.session.Store(&session)
	}
	switch {
	case r.old != nil:
		return nil
	case isEventStream(response):
		return r.followAnswer(ctx, x, response.Body)
	}
	body, err := r.readBody(response)
	if err != nil {
		return err
	}
	if len(body) > 0 {
		r.conn.receive(body, x)
	}
	return errNoAnswer
}

func isEventStream(response *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), eventStream)
}

// readBody returns a whole body, in a buffer from wire.Alloc.
func (r *remote) readBody(response *http.Response) ([]byte, error) {
	const chunk, trusted = 512, 1 << 20
	limit := r.conn.cfg.MaxMessageBytes
	body := wire.Alloc(int(min(max(response.ContentLength, 0), trusted)) + chunk)
	for response.ContentLength <= int64(limit) {
		body = wire.Grow(body, chunk)
		n, err := response.Body.Read(body[len(body):cap(body)])
		switch body = body[:len(body)+n]; {
		case len(body) > limit:
			return nil, &wire.TooLargeError{Limit: limit}
		case errors.Is(err, io.EOF):
			return body, nil
		case err != nil:
			return nil, fmt.Errorf("the connection to the server broke: %w", err)
		}
	}
	return nil, &wire.TooLargeError{Limit: limit}
}

// refusal deals with a response whose status is not a success.
func (r *remote) refusal(ctx context.Context, x *exchange, response *http.Response, inSession bool) error {
	status := &StatusError{Code: response.StatusCode}
	body, _ := r.readBody(response)
	m, _ := wire.ParseFromServer(body)
	isReply := m != nil && m.IsResponse()
	named := isReply && parseID(m.ID) == x.id

	// The specification has 404 mean that the request was refused for its session, though one that
	// names the request could be a tool's own. Many servers say 400, which is also said of a call
	// that failed halfway: it renews the session if a ping is refused too, but proves nothing.
	notFound := status.Code == http.StatusNotFound
	if inSession && refusesSession(status.Code) && (notFound && !named || r.refusesPing(ctx)) {
		if notFound {
			x.delivery.refused()
		}
		return ErrSessionLost
	}
	if named || isReply && m.Kind == wire.Failure {
		r.conn.conclude(x.id, letter{message: m})
	} else if precedesCall(status.Code) {
		x.delivery.refused()
	}
	return status
}

func refusesSession(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusNotFound
}

// refusesPing reports whether the server has forgotten the session.
func (r *remote) refusesPing(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	response, err := r.do(ctx, r.post(wire.NewRequest(r.conn.spareID(), "ping", nil), nil))
	if err != nil {
		return false
	}
	defer response.Body.Close()
	if !refusesSession(response.StatusCode) {
		return false
	}
	// A server that merely lacks ping has looked past the session.
	body, _ := r.readBody(response)
	m, _ := wire.ParseFromServer(body)
	return m == nil || m.Kind != wire.Failure || m.Err().Code != wire.CodeMethodNotFound
}

// precedesCall reports whether a status refuses a request before anything reads what it asks for.
func precedesCall(status int) bool {
	switch status {
	case http.StatusMovedPermanently, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotAcceptable,
		http.StatusProxyAuthRequired, http.StatusLengthRequired, http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong,
		http.StatusUnsupportedMediaType, http.StatusMisdirectedRequest, http.StatusTooManyRequests, http.StatusRequestHeaderFieldsTooLarge:
		return true
	}
	return false
}
