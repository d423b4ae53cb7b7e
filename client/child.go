package client

import (
	"bufio"
	"bytes"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/process"
	"github.com/holdfast-mcp/holdfast/internal/rawio"
	"github.com/holdfast-mcp/holdfast/internal/wait"
)

const (
	exitWait   = 500 * time.Millisecond // for the exit that usually follows the end of stdout
	stderrWait = 100 * time.Millisecond // for a dead server's last words, if its children hold the pipe
	goneWait   = 5 * time.Second        // for the group's death, after which its calls are unknown
	drainWait  = time.Second            // for the end of a dead server's output

	largeMessage = 128 << 10 // from which larger pipes are faster
	tailBytes    = 2 << 10
)

// child is the link to a server that runs as a process of ours.
type child struct {
	stream
	process *process.Process

	mu   sync.Mutex
	tail []byte // the end of stderr; guarded by mu
}

func startChild(c *Conn) (*child, error) {
	p, err := process.Start(process.Spec{Command: c.cfg.Command, Args: c.cfg.Args, Dir: c.cfg.Dir, Env: c.cfg.Env})
	if err != nil {
		return nil, err
	}
	ch := &child{conn: c, process: p}
	ch.out.w, ch.out.tryWrite = p.Stdin, p.TryWrite
	ch.out.broken = func(error) { p.Stop() } // the exit says more than the write's error
	return ch, nil
}

func (ch *child) request(x *exchange, m *Message) {
	ch.measure(m.Size())
	ch.stream.request(x, m)
}

func (ch *child) measure(size int) {
	if size >= largeMessage {
		ch.process.GrowPipes()
	}
}

func (ch *child) run() {
	p := ch.process
	stdout := wait.Background(func() { _ = ch.read(rawio.Reader(p.Stdout), ch.measure) })
	stderr := wait.Background(ch.readStderr)
	ch.awaitEnd(stdout, stderr)

	writing := ch.out.close()
	if errors.Is(ch.conn.Err(), ErrClosed) {
		wait.Within(flushWait, writing)
	}
	p.Stop()
	// If stdout stays open, a process that left the group may also hold stdin, and read it yet.
	if wait.Within(goneWait, p.Gone()) && wait.Within(drainWait, stdout) && wait.Within(drainWait, writing) {
		unread, _ := p.Unread()
		ch.conn.failAll(func(x *exchange) bool { return ch.out.wasRead(x, unread) })
	} else {
		ch.conn.failAll(ch.out.withdraw)
	}

	<-p.Gone()
	wait.Within(stderrWait, stderr)
	p.Close()
	<-stdout
	<-stderr
	<-writing
}

// awaitEnd returns when the connection has ended, and ends it if the server has.
func (ch *child) awaitEnd(stdout, stderr <-chan struct{}) {
	select {
	case <-ch.conn.Done():
		return
	case <-ch.process.Exited():
	case <-stdout:
		wait.Within(exitWait, ch.process.Exited())
	}
	wait.Within(stderrWait, stderr)
	exit := &ExitError{Stderr: ch.stderr()}
	if wait.IsClosed(ch.process.Exited()) {
		exit.Status = ch.process.ExitStatus()
	}
	ch.conn.end(exit)
}

func (ch *child) readStderr() {
	in := bufio.NewReaderSize(ch.process.Stderr, maxLogLine)
	for midLine := false; ; {
		line, more, err := in.ReadLine()
		if err != nil {
			return
		}
		if !midLine { // a later part may begin inside a secret, which no mask would then find
			ch.remember(line)
			ch.conn.log(string(line))
		}
		midLine = more
	}
}

// remember adds a line to the tail. That holds only whole lines, since a secret that is cut cannot be masked.
func (ch *child) remember(line []byte) {
	if len(line) >= tailBytes {
		line = []byte("[a long line]")
	}
	ch.mu.Lock()
	defer ch.mu.Unlock()
	ch.tail = append(append(ch.tail, line...), '\n')
	for len(ch.tail) > tailBytes {
		_, ch.tail, _ = bytes.Cut(ch.tail, []byte("\n"))
	}
}

// stderr returns the end of the server's standard error.
func (ch *child) stderr() string {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	return strings.ToValidUTF8(strings.TrimSpace(string(ch.tail)), "")
}

// starting reports whether the server has yet to read what it was sent.
func (ch *child) starting() bool {
	unread, _ := ch.process.Unread()
	return unread > 0
}
