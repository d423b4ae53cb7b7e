package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/calls"
	"github.com/holdfast-mcp/holdfast/internal/cluster"
	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// A Gateway is an http.Handler that serves MCP. Make one with [New], give it servers with [Gateway.Apply], and [Gateway.Run] it.
type Gateway struct {
	options  Options
	log      *slog.Logger
	observer Observer
	info     wire.Raw // its name and version

	config   atomic.Pointer[Config]
	sweepDue chan struct{}

	store *store.Store
	book  *calls.Book
	node  *cluster.Node
	pool  *pool.Pool
	root  *pool.View // has the configured servers; each client's view is its child

	inProcess map[string]inProcess
	sessions  *sessions
	strangers strangers
	links     sync.Map // a stream's id → the *pool.View that has its servers
	shelves   shelves
	meters    meters
	sealer    sealer
	alarms    alarms
	disabled  disabled
	serial    atomic.Uint64 // numbers stateless requests

	quick   atomic.Int64 // calls that have been sent and are not in the book yet
	serving atomic.Int64 // requests under way

	// stopping ends when shutdown begins, and stopped when the calls have been drained.
	stopping, stopped  context.Context
	beginStop, endStop context.CancelFunc

	choresMu sync.RWMutex // orders background against the end of stopping
	chores   sync.WaitGroup
}

// New opens the store, waiting for an outside one until ctx ends. Call [Gateway.Run] next, which also closes it.
func New(ctx context.Context, options Options) (*Gateway, error) {
	if options.StateDir == "" {
		return nil, errors.New("gateway: Options.StateDir is required")
	}
	g := &Gateway{
		options:  options,
		log:      cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		observer: cmp.Or[Observer](options.Observer, unobserved{}),
		info:     wire.Marshal(map[string]string{"name": "holdfast", "version": cmp.Or(options.Version, "devel")}),
		sweepDue: make(chan struct{}, 1),
		meters:   meters{byPrincipal: map[string]*meter{}},
	}
	g.strangers = strangers{g: g, peers: map[origin]map[string]*peer{}}
	g.inProcess = map[string]inProcess{}
	for _, toolset := range options.Toolsets {
		g.inProcess[toolset.Name] = inProcess{toolset.catalog(g.info), toolset.handlers}
	}
	g.stopping, g.beginStop = context.WithCancel(context.Background())
	g.stopped, g.endStop = context.WithCancel(context.Background())

	var err error
	g.store, err = store.Open(ctx, store.Options{
		Dir: filepath.Join(options.StateDir, "store"), Retention: options.Retention, MaxBytes: options.StoreBytes, Logger: g.log,
		URL: options.NATS.URL, Credentials: options.NATS.Credentials, OnReconnect: g.sweepSoon,
		CAFile: options.NATS.CAFile, CertFile: options.NATS.CertFile, KeyFile: options.NATS.KeyFile,
	})
	if err != nil {
		return nil, fmt.Errorf("opening the store: %w", err)
	}
	g.node = cluster.New(g.store)
	g.pool = pool.New(pool.Options{
		CacheDir: filepath.Join(options.StateDir, "catalogues"), Linger: true, Logger: g.log,
		Credentials: options.Credentials, Connect: g.connect, OnStatus: g.observer.ServerChanged, OnSkip: g.observer.RestartSkipped,
	})
	g.root = g.pool.View(pool.ViewOptions{})
	g.sessions = newSessions(g)
	_ = g.Apply(Config{}) // it has no server to refuse

	if g.sealer, err = newSealer(ctx, g.store); err == nil {
		err = g.loadDisabled(ctx)
	}
	if err != nil {
		g.store.Close()
		return nil, fmt.Errorf("reading the store: %w", err)
	}
	g.book = calls.New(g.store, calls.Options{
		Launch: g.launch, OnEnd: g.storedCallEnded, OnTakeover: g.tookOver, OnDecision: g.decided,
		StreamBytes:     func() int { return g.config.Load().Limits.StreamBytes },
		ApprovalTimeout: options.ApprovalTimeout, Logger: g.log,
	})
	return g, nil
}

// Apply replaces the configuration. Only servers that have changed are restarted, after their calls have drained.
// If one of the servers is invalid, it says why and keeps the old ones; the other settings still apply.
func (g *Gateway) Apply(config Config) error {
	c := config.withDefaults()
	g.config.Store(c)
	g.meters.setRate(c.Limits.CallsPerSecond)
	g.pool.SetLimits(pool.Limits{Processes: c.Limits.Processes, MessageBytes: c.Limits.MessageBytes, DrainTimeout: c.DrainTimeout})
	err := g.root.SetServers(c.Servers)
	g.sweepSoon()
	return err
}

// Run supervises the servers until ctx ends. It then refuses new requests, gives calls
// Config.DrainTimeout to finish, answers the rest truthfully, ends every process, and returns.
func (g *Gateway) Run(ctx context.Context) error {
	stopStore := keepRunning(g.store.Run)
	stopReplicas := keepRunning(g.serveReplicas)
	stopPool := keepRunning(g.pool.Run)
	stopBook := keepRunning(g.book.Run)
	stopNews := g.store.Listen(sessionTopic, g.sessions.hear)
	stopDisabled := g.store.Listen(disabledTopic, g.hearDisabled)
	g.background(g.keepSweeping)

	<-ctx.Done()
	g.drain()
	stopNews()
	stopDisabled()
	err := errors.Join(stopBook(), stopPool(), stopReplicas(), stopStore())
	g.store.Close()
	return err
}

// keepRunning runs one of the gateway's parts until stop is called. They must stop in order, so they share no context.
func keepRunning(run func(context.Context) error) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	return func() error {
		cancel()
		if err := <-done; !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	}
}

func (g *Gateway) drain() {
	g.choresMu.Lock()
	g.beginStop()
	g.choresMu.Unlock()

	deadline := time.Now().Add(g.config.Load().DrainTimeout)
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	awaitZero(&g.quick, 2*quickAnswer)
	g.book.Drain(ctx)
	awaitZero(&g.serving, time.Second) // the last answers are on their way out
	g.endStop()
	g.chores.Wait()
	g.drainReplicas(deadline)
}

// awaitZero polls, since a count that could be waited on would cost every call something.
func awaitZero(count *atomic.Int64, patience time.Duration) {
	for end := time.Now().Add(patience); count.Load() > 0 && time.Now().Before(end); {
		time.Sleep(5 * time.Millisecond)
	}
}

// background runs a chore whose context ends at shutdown. It reports false if that has begun already.
func (g *Gateway) background(chore func(context.Context)) bool {
	g.choresMu.RLock()
	defer g.choresMu.RUnlock()
	if g.stopping.Err() != nil {
		return false
	}
	g.chores.Go(func() { chore(g.stopping) })
	return true
}

// Ready returns nil if the gateway can serve every kind of request, and otherwise why not.
func (g *Gateway) Ready() error {
	if g.stopping.Err() != nil {
		return calls.ErrStopping
	}
	return g.store.Ready()
}

// Pool returns the pool of connections, for their status, logs and restarts.
func (g *Gateway) Pool() *pool.Pool { return g.pool }

// Root returns the view that has the configured servers.
func (g *Gateway) Root() *pool.View { return g.root }

// Store returns the store that replicas share. It is for holdfast's own binary.
func (g *Gateway) Store() *store.Store { return g.store }

func isNotFound(err error) bool {
	return errors.Is(err, store.ErrNotFound) || errors.Is(err, calls.ErrNotFound) || errors.Is(err, calls.ErrExpired)
}
