package shim

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// A link is one stream to one daemon.
type link struct {
	stream io.ReadWriteCloser
	in     *wire.LineReader
	opened time.Time
	ended  chan struct{} // closed when read has passed on the daemon's last line
	unhook func() bool
}

// openLink dials, and repeats the client's handshake if it has made one. The link closes when ctx ends.
func openLink(ctx context.Context, dial Dialer, start bool, handshake *wire.Message) (*link, error) {
	stream, err := dial(ctx, start)
	if err != nil {
		return nil, err
	}
	l := &link{
		stream: stream,
		in:     wire.NewLineReader(stream, maxLineBytes),
		opened: time.Now(),
		ended:  make(chan struct{}),
		unhook: context.AfterFunc(ctx, func() { _ = stream.Close() }),
	}
	if handshake != nil {
		if err := l.greet(handshake); err != nil {
			l.close()
			return nil, fmt.Errorf("repeating the handshake: %w", err)
		}
	}
	return l, nil
}

func (l *link) greet(initialize *wire.Message) error {
	l.deliver(initialize.Append(nil))
	for {
		line, err := l.in.Next()
		if err != nil {
			return err
		}
		m, err := wire.ParseFromServer(line)
		if err != nil || !m.IsResponse() || !bytes.Equal(m.ID, initialize.ID) {
			continue
		}
		if m.Kind == wire.Failure {
			return m.Err()
		}
		return nil
	}
}

// deliver writes a line, and reports whether the daemon may have got it: it cannot
// have without the closing brace. After a failure the stream ends, and read finds that.
func (l *link) deliver(line []byte) bool {
	n, _ := l.stream.Write(append(line, '\n'))
	return n >= len(line)
}

// read passes on the daemon's lines until the stream ends. Each is valid only while pass runs.
func (l *link) read(pass func(line []byte)) {
	defer close(l.ended)
	for {
		line, err := l.in.Next()
		if err != nil {
			return
		}
		pass(line)
		wire.Free(line)
	}
}

func (l *link) close() {
	l.unhook()
	_ = l.stream.Close()
}
