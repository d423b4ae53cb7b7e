package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/holdfast-mcp/holdfast/internal/wait"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// Forward returns a connection to a server that another replica of a gateway is
// connected to. It is for package gateway, whose replicas serve such streams:
// they name the call that each question belongs to, and pass outcomes on.
//
// A failed Write to the stream must count every byte that may have arrived.
// Of cfg, what says how to reach the server is ignored.
func Forward(ctx context.Context, cfg Config, rwc io.ReadWriteCloser) (*Conn, error) {
	cfg.Askers = nil // the other replica has the calls take turns
	if err := cfg.complete(); err != nil {
		_ = rwc.Close()
		return nil, &ConnectError{Cause: err}
	}
	c := newConn(cfg)
	f := forwarded{&dialled{conn: c, rwc: rwc}}
	f.out.w, f.out.broken, f.out.distant, c.link = rwc, f.lost, true, f
	c.gone = wait.Background(c.run)

	reply, err := c.ask(ctx, wire.DescribeServer, nil)
	if err == nil {
		err = wire.Unmarshal(reply.RawBody(), &c.server)
	}
	if err != nil {
		c.end(ErrClosed)
		return nil, &ConnectError{Cause: err, gone: c.gone}
	}
	c.offersTasks = c.server.offersTasks()
	return c, nil
}

// forwarded is the link to another replica.
type forwarded struct{ *dialled }

// subscribesByRequest reports whether resources/subscribe is the way, and not subscriptions/listen.
func (c *Conn) subscribesByRequest() bool {
	_, isForwarded := c.link.(forwarded)
	return isForwarded || c.server.Era == SessionEra
}

func (f forwarded) request(x *exchange, m *Message) {
	m.Meta = m.Meta.With(wire.MetaOwner, wire.Quote(x.owner))
	f.dialled.request(x, m)
}

func (f forwarded) run() {
	var farewell *wire.Farewell
	reading := wait.Background(func() {
		var err error
		farewell, err = f.read()
		f.lost(err)
	})
	<-f.conn.Done()
	writing := f.out.close()
	wait.Within(flushWait, writing)
	_ = f.rwc.Close()
	<-reading
	<-writing
	f.conn.failAll(func(x *exchange) bool {
		if farewell != nil {
			return slices.Contains(farewell.Begun, x.id)
		}
		return f.out.wasRead(x, 0)
	})
}

func (f forwarded) lost(err error) {
	f.conn.end(fmt.Errorf("%w: the replica that runs it was lost: %w", ErrUnreachable, err))
}

func (f forwarded) read() (*wire.Farewell, error) {
	lines := wire.NewLineReader(f.rwc, math.MaxInt32) // the other replica applies the limit
	for {
		line, err := lines.Next()
		if err != nil {
			return nil, err
		}
		envelope, m, err := wire.OpenEnvelope(line)
		switch {
		case err != nil:
			return nil, unreadable(err)
		case envelope.Farewell != nil:
			return envelope.Farewell, errors.New("it is stopping")
		case envelope.Lost != nil:
			f.conn.conclude(envelope.Call, letter{cause: errors.New(envelope.Lost.Cause), sent: envelope.Lost.MayHaveRun})
		case m != nil:
			f.receive(envelope.Call, m)
		}
	}
}

func (f forwarded) receive(call int64, m *Message) {
	c := f.conn
	c.mu.Lock()
	via := c.running[call]
	c.mu.Unlock()
	switch {
	case call == 0:
		c.notify(m)
	case via != nil:
		c.route(m, via)
	case m.Kind == wire.Request:
		f.tell(wire.NewFailure(m.ID, errOrphaned), nil)
	}
}
