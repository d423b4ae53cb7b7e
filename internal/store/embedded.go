package store

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
)

// embeddedPatience is generous because nothing is lost in-process: silence
// there means a slow disk.
const embeddedPatience = 30 * time.Second

// embedded is NATS inside this process. It takes two servers, because syncing
// each write is a setting of a whole server and makes it thirty times slower.
type embedded struct {
	lock          *flock.Flock // NATS takes none, and two servers would corrupt one folder
	quick, synced node
}

type node struct {
	server *server.Server
	link   *link
}

func embed(dir string) (*embedded, error) {
	if dir == "" {
		return nil, errors.New("the store needs a folder or a NATS URL")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("making the store's folder: %w", err)
	}
	if err := os.Chmod(dir, 0o700); err != nil { //nolint:gosec // a folder needs its search bit
		return nil, fmt.Errorf("making the store's folder private: %w", err)
	}
	e := &embedded{lock: flock.New(filepath.Join(dir, "lock"))}
	if locked, err := e.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking the store: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another gateway is using the store in %s: end it with `holdfast stop`", dir)
	}

	var g errgroup.Group
	g.Go(func() error { return e.quick.start(filepath.Join(dir, "quick"), false) })
	g.Go(func() error { return e.synced.start(filepath.Join(dir, "synced"), true) })
	if err := g.Wait(); err != nil {
		e.close()
		return nil, fmt.Errorf("opening the store in %s: %w", dir, err)
	}
	return e, nil
}

func (e *embedded) close() {
	e.quick.stop()
	e.synced.stop()
	_ = e.lock.Unlock()
}

func (n *node) start(dir string, syncAlways bool) (err error) {
	n.server, err = server.NewServer(&server.Options{
		DontListen:             true,
		NoSigs:                 true,
		NoLog:                  true,
		JetStream:              true,
		DisableJetStreamBanner: true,
		StoreDir:               dir,
		SyncAlways:             syncAlways,
		JetStreamMaxMemory:     1 << 20,
		JetStreamMaxStore:      math.MaxInt64 / 4, // each shelf has its own bound
		MaxPending:             1 << 30,
		WriteDeadline:          time.Hour, // the only client is this process, which may be asleep
		MaxPingsOut:            math.MaxInt32,
	})
	if err != nil {
		return err
	}
	n.server.Start()
	if !n.server.JetStreamEnabled() || !n.server.ReadyForConnections(embeddedPatience) {
		return errors.New("JetStream did not start: check that the folder is writable and the disk has room")
	}
	n.link = &link{attempt: embeddedPatience, patience: embeddedPatience}
	return n.link.connect("", nats.InProcessServer(n.server), nats.Timeout(embeddedPatience))
}

func (n *node) stop() {
	if n.link != nil {
		n.link.conn.Close()
	}
	if n.server != nil {
		n.server.Shutdown()
		n.server.WaitForShutdown()
	}
}
