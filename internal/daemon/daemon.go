package daemon

import (
	"context"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/gateway"
	"github.com/holdfast-mcp/holdfast/internal/auth"
	"github.com/holdfast-mcp/holdfast/internal/config"
	"github.com/holdfast-mcp/holdfast/internal/logins"
	"github.com/holdfast-mcp/holdfast/internal/process"
	"github.com/holdfast-mcp/holdfast/internal/statedir"
	"github.com/holdfast-mcp/holdfast/internal/telemetry"
)

// Options say what a daemon serves, and where.
type Options struct {
	Dir        statedir.Dir
	ConfigPath string   // "" for the default
	Command    []string // the one server to serve, in place of the configured ones

	// Listen is a TCP address. Without one, the daemon is in the background.
	Listen            string
	CertFile, KeyFile string
	NoAuth            bool

	NATS    gateway.NATS
	Version string
	Logger  *slog.Logger
	OnReady func(Ready) // called once TCP is served
}

// Ready tells how to reach a daemon over TCP.
type Ready struct {
	URL   string
	Token string // empty unless the daemon's own token is the way in
}

type daemon struct {
	Options
	self       config.Caller // the folder and environment that servers get outside a shim
	url        string        // empty in the background
	started    time.Time
	stopping   context.Context // ends when the shutdown begins
	stop       context.CancelFunc
	gateway    *gateway.Gateway
	recorder   *telemetry.Recorder
	auth       *auth.Authenticator // nil where nobody needs a token
	ownerToken string
	logins     *logins.Book
	usage      *usage
	traffic    *traffic
	program    *program

	mu          sync.Mutex // guards the rest, and is held while a config is applied
	config      *config.Config
	configError error         // why the file on disk is not the config in use
	attachments []*attachment // oldest first
	groups      map[string]*group
}

// Run serves until ctx ends or the daemon is told to stop, and then shuts down gracefully.
func Run(ctx context.Context, options Options) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	d := &daemon{
		Options: options, started: time.Now(), stopping: ctx, stop: stop,
		usage: newUsage(), traffic: newTraffic(), program: runningProgram(), groups: map[string]*group{},
	}

	// What can be refused is refused before a running daemon is asked to make way.
	first, err := d.prepare()
	if err != nil {
		return err
	}
	var port net.Listener
	if !d.background() {
		if port, err = d.listen(); err != nil {
			return err
		}
		defer port.Close()
	}

	claim, err := d.claim(ctx)
	if err != nil {
		return err
	}
	defer claim.release()
	return d.run(ctx, first, claim.socket, port)
}

func (d *daemon) background() bool { return d.Listen == "" }

func (d *daemon) needsTokens() bool { return !d.background() && !d.NoAuth }

// prepare reads the first config.
func (d *daemon) prepare() (first *config.Config, err error) {
	folder := os.Getwd
	if d.background() {
		folder = os.UserHomeDir // it runs in the state folder, which is no place for a server
	}
	d.self.Env = os.Environ()
	if d.self.Dir, err = folder(); err != nil {
		d.self.Dir = os.TempDir()
	}
	if first, err = d.load(); err != nil {
		return nil, err
	}
	if d.needsTokens() && first.TokenError != nil {
		return nil, first.TokenError
	}
	if len(d.Command) > 0 {
		server := first.Single(d.Command, d.self)
		err = process.Find(process.Spec{Command: server.Command, Dir: server.Dir, Env: server.Env})
	}
	return first, err
}

func (d *daemon) run(ctx context.Context, first *config.Config, socket, port net.Listener) error {
	var err error
	if d.recorder, err = telemetry.New(ctx, d.Dir.Path(auditFile), d.Version, d.Logger); err != nil {
		return err
	}
	defer d.closeRecorder()
	if err := d.openGateway(ctx, first); err != nil {
		return err
	}
	var work sync.WaitGroup
	defer work.Wait()

	// The doors open last and close last, so that a caller is told "shutting down" during the drain.
	if err := d.configure(ctx, first); err != nil {
		d.stop()
		_ = d.gateway.Run(ctx) // only closes what New opened
		return err
	}
	doors := d.openDoors(socket, port)
	work.Go(func() { d.traffic.shiftGears(ctx) })
	if d.readsConfig() {
		work.Go(func() { d.followConfig(ctx) })
	}
	if d.background() {
		work.Go(func() { d.stopWhenUnused(ctx) })
	}
	// A shim that comes during the drain finds no socket, and waits to start the next daemon.
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	d.announce(first)

	err = d.gateway.Run(ctx)
	d.stop()
	if failure := doors.close(); err == nil {
		err = failure
	}
	d.Logger.Info("stopped")
	return err
}

func (d *daemon) closeRecorder() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if err := d.recorder.Close(ctx); err != nil {
		d.Logger.Warn("the last audit lines or spans may be lost", "error", err)
	}
}

func (d *daemon) openGateway(ctx context.Context, first *config.Config) (err error) {
	options := gateway.Options{
		StateDir: string(d.Dir), NATS: d.NATS, Logger: d.Logger, Version: d.Version, Credentials: d.credentials, Observer: d.recorder,
		Retention: first.Retention, ApprovalTimeout: first.ApprovalTimeout, StoreBytes: first.Limits.StoreBytes,
	}
	if d.needsTokens() {
		d.auth = auth.New(d.Logger)
		options.Authenticator = d.auth
	}
	d.gateway, err = gateway.New(ctx, options)
	return err
}

// configure applies the first config.
func (d *daemon) configure(ctx context.Context, first *config.Config) (err error) {
	if d.auth != nil {
		if d.ownerToken, err = auth.OwnerToken(ctx, d.gateway.Store()); err != nil {
			return err
		}
	}
	d.openLogins()
	return d.apply(first)
}

func (d *daemon) announce(first *config.Config) {
	d.Logger.Info("started", "version", d.Version, "pid", os.Getpid(), "state", d.Dir)
	if d.background() {
		return
	}
	ready := Ready{URL: d.url + "/mcp"}
	if len(first.Principals) == 0 {
		ready.Token = d.ownerToken
	}
	d.OnReady(ready)
}

// Stop implements [api.Daemon].
func (d *daemon) Stop() { d.stop() }
