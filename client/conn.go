package client

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wait"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// closeWait is how long Close waits for a server that cannot be killed.
const closeWait = 6 * time.Second

// link carries a connection's messages. What arrives, it gives to [Conn.receive].
type link interface {
	// run returns once the connection has ended, its exchanges are settled and
	// nothing of the server is left.
	run()
	// request sends m without blocking. If no answer can come, it calls [Conn.fail].
	request(x *exchange, m *Message)
	// withdraw stops sending a request, and reports whether the server may have it.
	withdraw(x *exchange) (sent bool)
	// tell sends a notification or a response without blocking, as best it can.
	tell(m *Message, p *pass)
	// beginSession completes the handshake of the session era.
	beginSession(ctx context.Context, version string) error
}

// Conn is one connection to a server, in either era. It does not reconnect:
// package pool does that. Its methods may be called concurrently.
type Conn struct {
	cfg   Config
	link  link
	child *child // nil unless the server is a process of ours

	// Written by Connect alone.
	server      ServerInfo
	offersTasks bool

	open    context.Context // ends, with the cause, when the connection takes no more requests
	end     context.CancelCauseFunc
	settled context.Context // ends after that, when every exchange has its outcome
	settle  context.CancelFunc
	gone    <-chan struct{}

	logLevel  atomic.Pointer[string] // for a stateless server's requests that name none
	headers   atomic.Pointer[map[string][]HeaderParam]
	listeners listeners

	// mu is taken after an Operation's lock and before a mailbox's. The link is never called under it.
	mu      sync.Mutex
	lastID  int64
	running map[int64]*exchange
	waiting []*exchange         // for their owner's turn, oldest first
	asked   map[string]*inquiry // the server's open requests, by id
}

func newConn(cfg Config) *Conn {
	c := &Conn{cfg: cfg, running: map[int64]*exchange{}, asked: map[string]*inquiry{}}
	c.open, c.end = context.WithCancelCause(context.Background())
	c.settled, c.settle = context.WithCancel(context.Background())
	return c
}

func (c *Conn) run() {
	c.link.run()
	<-c.listeners.crew.dismiss()
}

// Server returns what the server said about itself.
func (c *Conn) Server() ServerInfo { return c.server }

// PID returns the id of the server's process, or 0 if it is not one of ours.
func (c *Conn) PID() int {
	if c.child == nil {
		return 0
	}
	return c.child.process.PID()
}

// Done is closed when the connection takes no more requests. Those in flight
// may still be answered.
func (c *Conn) Done() <-chan struct{} { return c.open.Done() }

// Err returns why Done is closed, or nil before that.
func (c *Conn) Err() error { return context.Cause(c.open) }

// Gone is closed after Done, once no process in the server's group is left.
func (c *Conn) Gone() <-chan struct{} { return c.gone }

// Close ends the connection, its operations and its server's processes, and
// waits a few seconds at most for them to be gone.
func (c *Conn) Close() {
	c.end(ErrClosed)
	wait.Within(closeWait, c.gone)
}

// Ping returns nil if the server answers at all, even with an error.
func (c *Conn) Ping(ctx context.Context) error {
	method := "ping"
	if c.server.Era == StatelessEra {
		method = "server/discover"
	}
	_, err := c.ask(ctx, method, nil)
	if _, answered := errors.AsType[*ServerError](err); answered {
		return nil
	}
	return err
}

// SetLogLevel asks for the log messages of that level and above. It does
// nothing on a server that offers none.
func (c *Conn) SetLogLevel(ctx context.Context, level string) error {
	if c.server.Era == StatelessEra {
		c.logLevel.Store(&level)
		return nil
	}
	if capability(c.server.Capabilities, "logging") == nil {
		return nil
	}
	_, err := c.ask(ctx, "logging/setLevel", member("level", wire.Quote(level)))
	return err
}

// ask makes a request of the connection's own, which needs no input.
func (c *Conn) ask(ctx context.Context, method string, params Object) (*Message, error) {
	return c.Do(ctx, Request{Method: method, Params: params, Limits: Relay}, Host{})
}

func (c *Conn) notify(m *Message) {
	if c.cfg.OnNotification != nil {
		c.cfg.OnNotification(m)
	}
}

func (c *Conn) log(line string) {
	if c.cfg.OnLog != nil {
		c.cfg.OnLog(line)
	}
}
