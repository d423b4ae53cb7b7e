package store

import (
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	// embeddedPatience is generous because nothing is lost in-process: silence there means a slow disk.
	embeddedPatience = 30 * time.Second
	// A node dozes when it has been unused for shortestWatch, and for watchPerStart times as long as it takes to start.
	shortestWatch = time.Second
	watchPerStart = 50
)

// A node is one NATS server inside this process. It is shut down while nobody uses it, because
// its timers would wake an idle laptop ten times a second. Its link, and so each subscription, stays.
type node struct {
	dir        string
	syncAlways bool
	link       *link
	server     atomic.Pointer[server.Server] // nil while it dozes; written under mu

	mu      sync.Mutex // held through a start or a shutdown, and guards the rest
	users   int
	watch   time.Duration
	unused  *time.Timer
	stopped bool
}

func (n *node) open(dir string, syncAlways bool) error {
	n.dir, n.syncAlways = dir, syncAlways
	if err := n.start(); err != nil {
		return err
	}
	n.link = &link{attempt: embeddedPatience, patience: embeddedPatience, node: n}
	onlyWhenWoken := nats.CustomReconnectDelay(func(int) time.Duration { return math.MaxInt64 })
	return n.link.connect("", nats.InProcessServer(n), nats.Timeout(embeddedPatience), onlyWhenWoken)
}

func (n *node) start() error {
	began := time.Now()
	s, err := server.NewServer(&server.Options{
		DontListen:             true,
		NoSigs:                 true,
		NoLog:                  true,
		JetStream:              true,
		DisableJetStreamBanner: true,
		StoreDir:               n.dir,
		SyncAlways:             n.syncAlways,
		JetStreamMaxMemory:     1 << 20,
		JetStreamMaxStore:      math.MaxInt64 / 4, // each shelf has its own bound
		MaxPending:             1 << 30,
		WriteDeadline:          time.Hour, // the only client is this process, which may be asleep
		MaxPingsOut:            math.MaxInt32,
	})
	if err != nil {
		return err
	}
	s.Start()
	n.server.Store(s)
	if !s.JetStreamEnabled() || !s.ReadyForConnections(embeddedPatience) {
		n.shutDown()
		return errors.New("JetStream did not start: check that the folder is writable and the disk has room")
	}
	n.watch = max(shortestWatch, watchPerStart*time.Since(began))
	return nil
}

func (n *node) shutDown() {
	if s := n.server.Swap(nil); s != nil {
		s.Shutdown()
		s.WaitForShutdown()
	}
}

// InProcessConn is how the link dials.
func (n *node) InProcessConn() (net.Conn, error) {
	if s := n.server.Load(); s != nil {
		return s.InProcessConn()
	}
	return nil, errDisconnected
}

// enter wakes the node, and keeps it awake until leave. Both do nothing on the nil node of an outside cluster.
func (n *node) enter() error {
	if n == nil {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.server.Load() == nil && !n.stopped {
		if err := n.wake(); err != nil {
			return fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	}
	n.users++
	return nil
}

func (n *node) wake() error {
	if err := n.start(); err != nil {
		return err
	}
	if n.link.conn.ForceReconnect() != nil || !n.awaitLink(true) {
		n.shutDown()
		return errors.New("the built-in NATS server took no connection")
	}
	return nil
}

func (n *node) leave() {
	if n == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.users--; n.unused == nil {
		n.unused = time.AfterFunc(n.watch, n.doze)
	} else if n.users == 0 {
		n.unused.Reset(n.watch)
	}
}

func (n *node) doze() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.users == 0 && !n.stopped {
		n.shutDown()
		n.awaitLink(false) // or the next wake could take the old connection for the new
	}
}

func (n *node) awaitLink(connected bool) bool {
	for end := time.Now().Add(embeddedPatience); n.link.conn.IsConnected() != connected; time.Sleep(200 * time.Microsecond) {
		if time.Now().After(end) {
			return false
		}
	}
	return true
}

func (n *node) stop() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.stopped = true; n.link != nil {
		n.link.conn.Close()
	}
	n.shutDown()
}
