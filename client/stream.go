package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wait"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// flushWait is how long the last notifications of a closed connection have to leave.
const flushWait = 100 * time.Millisecond

// stream is what the links over newline-delimited JSON have in common.
type stream struct {
	conn *Conn
	out  outbox
}

func (s *stream) request(x *exchange, m *Message) {
	err := s.out.push(m, x, x.company >= crowd)
	if errors.Is(err, errOutboxClosed) {
		err = s.conn.Err()
	}
	if err != nil {
		s.conn.fail(x, false, err)
	}
}

func (s *stream) withdraw(x *exchange) bool { return s.out.withdraw(x) }

func (s *stream) tell(m *Message, _ *pass) { _ = s.out.push(m, nil, false) }

func (s *stream) beginSession(context.Context, string) error {
	return s.out.push(wire.NewNotification(wire.Initialized, nil), nil, false)
}

// read passes on the server's lines until r fails, and shows each one's size to measure.
func (s *stream) read(r io.Reader, measure func(size int)) error {
	lines := wire.NewLineReader(r, s.conn.cfg.MaxMessageBytes)
	for {
		line, err := lines.Next()
		if err == nil {
			measure(len(line))
			s.conn.receive(line, nil)
			continue
		}
		tooLarge, ok := errors.AsType[*wire.TooLargeError](err)
		if !ok {
			return err
		}
		s.conn.skipped(tooLarge)
	}
}

// dialled is the link over a stream from [Config.Dial].
type dialled struct {
	stream
	rwc io.ReadWriteCloser
}

func dial(ctx context.Context, c *Conn) (*dialled, error) {
	rwc, err := c.cfg.Dial(ctx)
	if err != nil {
		return nil, err
	}
	d := &dialled{conn: c, rwc: rwc}
	d.out.w, d.out.broken = rwc, d.lost
	return d, nil
}

func (d *dialled) lost(err error) {
	d.conn.end(fmt.Errorf("the connection to the server was lost: %w", err))
}

func (d *dialled) run() {
	reading := wait.Background(func() { d.lost(d.read(d.rwc, func(int) {})) })
	<-d.conn.Done()
	writing := d.out.close()
	if errors.Is(d.conn.Err(), ErrClosed) {
		wait.Within(flushWait, writing)
	} else {
		wait.Within(flushWait, reading) // answers may have come before a write failed
	}
	_ = d.rwc.Close()
	wait.Within(drainWait, reading)
	// A stream's failed write may still have arrived, so only what never began to leave is not sent.
	d.conn.failAll(d.out.withdraw)
	wait.Within(drainWait, writing)
}
