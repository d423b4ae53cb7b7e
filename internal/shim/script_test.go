package shim

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A peer is the test's end of one of the shim's streams.
type peer struct {
	t     *testing.T
	conn  net.Conn
	lines chan string
}

func newPeer(t *testing.T, conn net.Conn) *peer {
	p := &peer{t: t, conn: conn, lines: make(chan string, 100)}
	t.Cleanup(p.close)
	go func() {
		for in := bufio.NewScanner(conn); in.Scan(); {
			p.lines <- in.Text()
		}
	}()
	return p
}

func (p *peer) close() { _ = p.conn.Close() }

// says sends a message, given as its members less "jsonrpc".
func (p *peer) says(members string) {
	p.t.Helper()
	p.saysLine(`{"jsonrpc":"2.0",` + members + `}`)
}

func (p *peer) saysLine(line string) {
	p.t.Helper()
	if _, err := fmt.Fprintln(p.conn, line); err != nil {
		p.t.Fatal(err)
	}
	synctest.Wait()
}

// hears returns the next line, which must hold each of the parts.
func (p *peer) hears(parts ...string) string {
	p.t.Helper()
	select {
	case line := <-p.lines:
		for _, part := range parts {
			if !strings.Contains(line, part) {
				p.t.Fatalf("heard %s\nwhich lacks %s", line, part)
			}
		}
		return line
	case <-time.After(time.Minute):
		p.t.Fatalf("never heard %q", parts)
		return ""
	}
}

func (p *peer) hearsNothing() {
	p.t.Helper()
	select {
	case line := <-p.lines:
		p.t.Fatalf("heard %s", line)
	case <-time.After(time.Minute):
	}
}

var idPattern = regexp.MustCompile(`"id":("[^"]*"|\d+)`)

func idOf(line string) string { return idPattern.FindStringSubmatch(line)[1] }

// grants answers the next request, which must hold each of the parts, with a result.
func (p *peer) grants(result string, parts ...string) {
	p.t.Helper()
	p.says(`"id":` + idOf(p.hears(parts...)) + `,"result":` + result)
}

// A stage is a running shim, its client, and the daemons that it starts.
type stage struct {
	t       *testing.T
	client  *peer
	stdin   *io.PipeWriter
	daemons chan *peer
	exit    chan error

	mu      sync.Mutex // guards refusal and deaf
	refusal error      // why no daemon starts
	deaf    bool       // the present daemon has died, and only a write can tell
}

// deafened is a stream whose writes fail before its reads do.
type deafened struct {
	net.Conn
	stage *stage
}

func (d deafened) Write(p []byte) (int, error) {
	d.stage.mu.Lock()
	deaf := d.stage.deaf
	d.stage.deaf = false
	d.stage.mu.Unlock()
	if deaf {
		return len(p) - len("}\n"), errors.Join(io.ErrClosedPipe, d.Close())
	}
	return d.Conn.Write(p)
}

func (s *stage) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *stage) dial(_ context.Context, start bool) (io.ReadWriteCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !start {
		return nil, errors.New("no daemon runs")
	}
	if s.refusal != nil {
		return nil, s.refusal
	}
	near, far := net.Pipe()
	s.daemons <- newPeer(s.t, far)
	return deafened{near, s}, nil
}

func (s *stage) nextDaemon() *peer {
	s.t.Helper()
	select {
	case daemon := <-s.daemons:
		return daemon
	case <-time.After(time.Minute):
		s.t.Fatal("no daemon was started")
		return nil
	}
}

// play runs a script against a shim that has just reached its first daemon.
func play(t *testing.T, script func(s *stage, client, daemon *peer)) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		stdin, feed := io.Pipe()
		s := &stage{t: t, client: newPeer(t, far), stdin: feed, daemons: make(chan *peer, 10), exit: make(chan error, 1)}
		go func() {
			_, _ = io.Copy(feed, near)
			_ = feed.Close()
		}()
		go func() { s.exit <- Run(t.Context(), s.dial, stdin, near, io.Discard) }()
		script(s, s.client, s.nextDaemon())
	})
}
