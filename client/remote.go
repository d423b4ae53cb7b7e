package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wait"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	// How long requests in flight may go on after the connection has ended. When a
	// session is lost, each must get its own refusal to be known as not sent.
	closeGrace = 500 * time.Millisecond
	lossGrace  = 3 * time.Second

	tellTimeout   = 30 * time.Second
	deleteTimeout = 2 * time.Second
	maxTellings   = 1024 // notifications and responses in flight
)

// remote is the link over HTTP: Streamable HTTP in both eras, and the old
// HTTP+SSE, which differs in that every answer comes on one event stream.
type remote struct {
	conn    *Conn
	courier *courier
	url     *url.URL
	old     *oldStream // nil under Streamable HTTP

	life     context.Context // of requests in flight; it outlasts conn.open by a grace
	hangUp   context.CancelCauseFunc
	crew     crew
	tellings atomic.Int32

	session, version atomic.Pointer[string] // nil until the handshake sets them
	// doubted is set when the shared stream ends, as it does in a restart. The next
	// call then checks the session first, while it is still certain not to have run.
	doubted atomic.Bool
}

func newRemote(c *Conn) (*remote, error) {
	endpoint, err := url.Parse(c.cfg.URL)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, errors.New("the server's URL is not a valid http:// or https:// URL")
	}
	r := &remote{conn: c, courier: newCourier(&c.cfg), url: endpoint}
	r.life, r.hangUp = context.WithCancelCause(context.Background())
	if c.cfg.Transport == transportSSE {
		r.openOldStream()
	}
	return r, nil
}

func (r *remote) run() {
	<-r.conn.Done()
	grace, closed := lossGrace, errors.Is(r.conn.Err(), ErrClosed)
	if closed {
		grace = closeGrace
	}
	idle := r.crew.dismiss()
	wait.Within(grace, idle)
	r.hangUp(r.conn.Err())
	wait.Within(drainWait, idle)
	r.conn.failAll(func(x *exchange) bool { return x.delivery.seal() })
	if closed && r.session.Load() != nil {
		r.deleteSession()
	}
	r.courier.close()
}

func (r *remote) deleteSession() {
	ctx, cancel := context.WithTimeout(context.Background(), deleteTimeout)
	defer cancel()
	if response, err := r.courier.do(ctx, errand{method: http.MethodDelete, url: r.url, header: r.sessionHeader()}); err == nil {
		_ = response.Body.Close()
	}
}

func (r *remote) request(x *exchange, m *Message) {
	parent := r.life
	if x.method == methodListen {
		parent = r.conn.open // it would only sit out the grace
	}
	ctx, cancel := context.WithCancel(parent)
	x.hangUp = cancel
	// The message is encoded now, since its bytes are the caller's again once the operation ends.
	e := r.post(m, x.pass)
	e.delivery = &x.delivery
	if x.isWork() {
		e.call = x.id
	}
	if x.era == StatelessEra {
		e.header = statelessHeader(x)
	}
	if !r.crew.spawn(func() { defer cancel(); r.exchange(ctx, x, e) }) {
		cancel()
		r.conn.fail(x, false, r.conn.Err())
	}
}

func (r *remote) withdraw(x *exchange) bool {
	if x.hangUp != nil {
		x.hangUp()
	}
	return x.delivery.seal()
}

func (r *remote) tell(m *Message, p *pass) {
	if r.tellings.Add(1) > maxTellings {
		r.tellings.Add(-1)
		return
	}
	e := r.post(m, p)
	r.crew.spawn(func() {
		defer r.tellings.Add(-1)
		ctx, cancel := context.WithTimeout(r.life, tellTimeout)
		defer cancel()
		_, _ = r.status(ctx, e)
	})
}

func (r *remote) beginSession(ctx context.Context, version string) error {
	r.version.Store(&version)
	status, err := r.status(ctx, r.post(wire.NewNotification(wire.Initialized, nil), nil))
	switch {
	case err != nil:
		return err
	case status == http.StatusNotFound:
		return fmt.Errorf("%w as soon as it began", ErrSessionLost)
	case r.old == nil:
		r.openSharedStream(ctx)
	}
	return nil
}

// post prepares the POST of a message in the session era.
func (r *remote) post(m *Message, p *pass) errand {
	header := r.sessionHeader()
	acceptAnswers(header)
	return errand{method: http.MethodPost, url: r.url, header: header, body: m.Append(make([]byte, 0, m.Size())), pass: p}
}

// do makes a POST, at the address that an old server has given for them.
func (r *remote) do(ctx context.Context, e errand) (response *http.Response, err error) {
	if r.old != nil {
		if e.url, err = r.old.endpoint(ctx); err != nil {
			return nil, err
		}
	}
	return r.courier.do(ctx, e)
}

// status makes a POST whose response matters only for its status.
func (r *remote) status(ctx context.Context, e errand) (int, error) {
	response, err := r.do(ctx, e)
	if err != nil {
		return 0, err
	}
	_ = response.Body.Close()
	return response.StatusCode, nil
}

func (r *remote) sessionHeader() http.Header {
	header := http.Header{}
	if session := r.session.Load(); session != nil {
		header.Set(wire.HeaderSession, *session)
	}
	if version := r.version.Load(); version != nil {
		header.Set(wire.HeaderVersion, *version)
	}
	return header
}

func statelessHeader(x *exchange) http.Header {
	header := http.Header{wire.HeaderVersion: {wire.Stateless}, wire.HeaderMethod: {x.method}}
	acceptAnswers(header)
	if name, ok := wire.RoutingName(x.method, x.params); ok {
		header.Set(wire.HeaderName, wire.EncodeHeader(name))
	}
	if len(x.headers) > 0 {
		arguments := x.params.Object("arguments")
		for _, param := range x.headers {
			if value, ok := param.Value(arguments); ok {
				header.Set(param.Header, wire.EncodeHeader(value))
			}
		}
	}
	return header
}

func acceptAnswers(header http.Header) {
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "application/json, "+eventStream)
}

// noteFailure ends the connection if a request's error shows that no other would
// fare better. A stateless connection has nothing to lose by staying, so an
// unreachable server does not end it; nor does it cut off calls that still run.
func (r *remote) noteFailure(err error, failed *exchange) {
	status, _ := errors.AsType[*StatusError](err)
	switch {
	case errors.Is(err, ErrNeedsLogin) && (status == nil || status.Code == http.StatusUnauthorized):
		r.conn.end(err)
	case status != nil && keepsBody(status.Code) && r.conn.isIdleBut(failed):
		r.conn.end(err) // the next handshake finds the new address
	case errors.Is(err, ErrUnreachable) && r.version.Load() != nil && r.conn.isIdleBut(failed):
		r.conn.end(err)
	}
}
