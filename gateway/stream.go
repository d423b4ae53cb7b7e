package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"sync"

	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// Stream says whose a connection is, and what it may see.
type Stream struct {
	// Principal is the client. Nil stands for [Local].
	Principal *Principal
	// View has the client's servers. Nil stands for the configured ones.
	View *pool.View
	// Only names the one server to serve, with its names untouched. Empty serves all.
	Only string
}

// ServeStream serves one client of either era on newline-delimited JSON-RPC, as over
// standard input and output. It closes conn and returns when the client has left, ctx has ended or the gateway has stopped.
func (g *Gateway) ServeStream(ctx context.Context, conn io.ReadWriteCloser, options Stream) error {
	principal := cmp.Or(options.Principal, Local)
	l := &link{
		g: g, principal: principal, out: &lineOutlet{w: conn},
		origin: origin{principal: principal.Name, link: rand.Text(), only: options.Only, parent: cmp.Or(options.View, g.root)},
	}
	g.links.Store(l.link, l.parent)
	defer g.links.Delete(l.link)

	ctx, leave := context.WithCancelCause(ctx)
	defer context.AfterFunc(g.stopped, func() { leave(errStopping) })()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := l.read(ctx, conn)
	if ctx.Err() != nil || errors.Is(err, io.EOF) {
		err = nil
	}
	leave(errLeft)
	l.close()
	return err
}

// A link is the gateway's end of a stream.
type link struct {
	origin
	g         *Gateway
	principal *Principal
	out       *lineOutlet
	requests  requests
	workers   sync.WaitGroup

	// Only the reading goroutine uses these.
	session *session // from initialize on
	feeding bool     // its notifications flow, from notifications/initialized on
}

func (l *link) read(ctx context.Context, conn io.Reader) error {
	for lines := wire.NewLineReader(conn, l.g.config.Load().Limits.MessageBytes); ; {
		line, err := lines.Next()
		if large, ok := errors.AsType[*wire.TooLargeError](err); ok {
			id, _ := wire.SalvageID(large.Ends)
			l.out.answer(0, "", wire.NewFailure(id, asRefusal(l.g.tooLarge(large.Limit)).cause))
			continue
		}
		if err != nil {
			return err
		}
		if wire.IsBatch(line) {
			l.handleBatch(ctx, line)
			continue
		}
		m, err := wire.ParseFromClient(line)
		if err == nil {
			err = l.handle(ctx, m)
		} else if m == nil {
			m = new(wire.Message)
			m.ID, _ = wire.SalvageID(line) // or its client would wait for ever
		}
		if err != nil && !m.IsResponse() && m.Kind != wire.Notification {
			l.out.answer(0, "", failureFor(m, err))
		}
	}
}

func (l *link) handle(ctx context.Context, m *wire.Message) error {
	if m.Method == wire.Cancelled {
		l.requests.cancel(m.Body.Get("requestId"))
		return nil
	}
	if m.Method == "ping" && l.session == nil && m.Meta == nil && m.ID != nil { // the one request that may precede initialize
		return l.out.send("", wire.NewResult(m.ID, nil))
	}
	p, err := l.enter(ctx, m)
	if err != nil {
		return err
	}
	x := &exchange{g: l.g, peer: p, principal: l.principal, request: m, out: l.out, requests: &l.requests}
	if m.Kind != wire.Request {
		defer p.leave()
		return x.receive(ctx)
	}
	ctx = x.register(ctx)
	l.workers.Go(func() {
		defer p.leave()
		x.serve(ctx)
	})
	return nil
}

// enter returns the peer that a message is from. The caller must leave it.
func (l *link) enter(ctx context.Context, m *wire.Message) (*peer, error) {
	switch {
	case m.Meta.Get(wire.MetaVersion) != nil:
		if err := checkStateless(m, nil); err != nil {
			return nil, err
		}
		return l.g.strangers.enter(l.origin, m)
	case l.session == nil && m.Method == "initialize":
		record, err := recordOf(m, l.principal, l.only)
		if err != nil {
			return nil, err
		}
		l.session = l.g.newSession(l.origin, record, l.principal, &l.requests)
	case l.session == nil:
		return nil, invalidParams("Invalid params: send initialize first, or %s in _meta", wire.MetaVersion)
	case m.Method == wire.Initialized && !l.feeding:
		l.feeding = true
		inbox := l.session.inbox
		l.workers.Go(func() { _ = inbox.drain(ctx, func(m *wire.Message) error { return l.out.send("", m) }) })
	}
	l.session.enter()
	return l.session.peer, nil
}

func (l *link) handleBatch(ctx context.Context, line []byte) {
	b := &batch{out: l.out}
	messages, err := b.parse(l.session, line)
	if err != nil {
		l.out.answer(0, "", failureFor(nil, err))
		return
	}
	base := exchange{g: l.g, peer: l.session.peer, principal: l.principal}
	l.workers.Go(func() {
		if b.run(ctx, base, messages); len(b.answers) > 0 {
			_ = l.out.write(append(b.encode(), '\n'))
		}
	})
}

// close sees the client off: its questions fail and its calls are cancelled, tasks and keyed calls aside.
func (l *link) close() {
	l.requests.cancelAll(errLeft)
	l.workers.Wait()
	if l.session != nil {
		l.session.close(errLeft)
	}
	if err := l.g.book.EndSession(l.g.stopping, l.origin.principal, l.link); err != nil && l.g.stopping.Err() == nil {
		l.g.log.Warn("the calls of a client that left could not be ended", "error", err)
	}
	l.g.strangers.forget(l.origin)
}

// lineOutlet is the outlet of every request on a stream.
type lineOutlet struct {
	mu sync.Mutex
	w  io.Writer
}

func (o *lineOutlet) send(_ string, m *wire.Message) error {
	if m == nil {
		return nil
	}
	line := wire.AppendLine(wire.Alloc(m.Size()), m)
	defer wire.Free(line)
	return o.write(line)
}

func (o *lineOutlet) answer(_ int, _ string, m *wire.Message) {
	_ = o.send("", m) // if it fails, so does reading
}

func (o *lineOutlet) write(line []byte) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, err := o.w.Write(line)
	return err
}
