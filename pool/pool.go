package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// These are the causes of a call that the pool refuses.
var (
	// ErrClosed reports that the view has closed, or the pool has stopped.
	ErrClosed = errors.New("closed")
	// ErrUnknownServer reports a name that is not one of the view's servers.
	ErrUnknownServer = errors.New("no such server")
	// ErrUnknownTool reports a tool that a filter leaves out.
	ErrUnknownTool = errors.New("no such tool")
	// ErrDisabled reports a server that is disabled or disconnected.
	ErrDisabled = errors.New("disabled")
	// ErrUntrusted reports a server that the view does not trust.
	ErrUntrusted = errors.New("not trusted")
	// ErrStateLost tells a session, once, that its own server was replaced.
	ErrStateLost = errors.New("its state is gone")
)

const (
	defaultProcesses    = 200
	defaultDrainTimeout = 30 * time.Second
	// shutdownPatience is how long Run waits for processes that cannot be ended.
	shutdownPatience = 10 * time.Second
)

// Pool holds the connections of all its views. Make one with [New], and run it with [Pool.Run].
type Pool struct {
	options Options
	cache   *cache
	logs    logBook

	supervisors sync.WaitGroup
	stopped     chan struct{}   // closed once Run has stopped waiting for processes
	reports     iter.Seq[Event] // for the logger and OnStatus

	// mu guards the fields below, and all that changes in views, entries, links and connections.
	// Nothing blocks, and no callback or method of a client.Conn runs, while it is held.
	// Whoever may have changed anything releases it with unlock.
	mu          sync.Mutex
	limits      Limits
	closing     bool
	lastID      uint64
	connections map[key]*connection
	running     map[*connection]struct{} // from the start of an attempt until its process is gone
	queued      map[*connection]struct{} // waiting for one in running
	owners      map[*View]struct{}       // the views that define servers
	disabled    map[string]bool
	watchers    map[*watcher]struct{}
	unsettled   []*connection // to be reviewed by unlock
	outbox      []func()      // to be run by unlock, once the lock is free
}

// New returns a pool with no servers. It starts nothing until a view needs it.
func New(options Options) *Pool {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	p := &Pool{
		options:     options,
		cache:       newCache(options.CacheDir, options.Logger),
		stopped:     make(chan struct{}),
		connections: map[key]*connection{},
		running:     map[*connection]struct{}{},
		queued:      map[*connection]struct{}{},
		owners:      map[*View]struct{}{},
		disabled:    map[string]bool{},
		watchers:    map[*watcher]struct{}{},
	}
	p.SetLimits(Limits{})
	p.reports = p.Watch(context.Background())
	return p
}

// Run blocks until ctx ends. It then stops every server, without waiting for calls, and returns
// once their processes are gone. Its error names any that would not end. Call it once.
func (p *Pool) Run(ctx context.Context) error {
	var reporter sync.WaitGroup
	reporter.Go(func() { p.report(p.reports) })
	defer reporter.Wait()
	<-ctx.Done()

	p.mu.Lock()
	p.closing = true
	for _, c := range p.connections {
		c.unsettle()
	}
	p.unlock()

	var survivors []string
	giveUp := sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		for c := range p.running {
			survivors = append(survivors, c.name)
		}
		close(p.stopped)
	})
	defer time.AfterFunc(shutdownPatience, giveUp).Stop()
	p.supervisors.Wait()
	giveUp()
	if len(survivors) > 0 {
		slices.Sort(survivors)
		return fmt.Errorf("the processes of %q would not end; run `holdfast doctor` to find them", survivors)
	}
	return nil
}

// SetLimits replaces the pool's limits. Servers that already run are not stopped to meet them.
func (p *Pool) SetLimits(limits Limits) {
	limits.Processes = cmp.Or(limits.Processes, defaultProcesses)
	limits.DrainTimeout = cmp.Or(limits.DrainTimeout, defaultDrainTimeout)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.limits = limits
	p.wakeQueue()
}

// SetDisabled disables or enables every server of that name, in every view, including those that
// are added later. A disabled server finishes its calls, stops, and is not started by demand.
func (p *Pool) SetDisabled(server string, disabled bool) {
	p.mu.Lock()
	defer p.unlock()
	if p.disabled[server] == disabled {
		return
	}
	event := Event{Time: time.Now(), Server: server, State: StateDisabled, Reason: ReasonDisabled}
	if disabled {
		p.disabled[server] = true
	} else {
		delete(p.disabled, server)
		event.State, event.Reason = StateIdle, ReasonEnabled
	}
	connections := p.named(server)
	for _, c := range connections {
		c.unsettle()
	}
	for _, e := range p.entriesNamed(server) {
		e.refresh()
	}
	if len(connections) == 0 {
		p.publish(event, nil)
	}
}

func (p *Pool) named(server string) (found []*connection) {
	for _, c := range p.connections {
		if c.name == server {
			found = append(found, c)
		}
	}
	return found
}

func (p *Pool) entriesNamed(server string) (found []*entry) {
	for v := range p.owners {
		if e := v.entries[server]; e != nil {
			found = append(found, e)
		}
	}
	return found
}

// unlock finishes a change. Connections are reviewed only now, so that one which loses a link and
// gains another in the same change never sees itself unwanted.
func (p *Pool) unlock() {
	for i := 0; i < len(p.unsettled); i++ { //nolint:intrange // a review may add to the list
		p.unsettled[i].review()
	}
	outbox := p.outbox
	p.unsettled, p.outbox = nil, nil
	p.mu.Unlock()
	for _, run := range outbox {
		run()
	}
}

// later runs f once the lock is released.
func (p *Pool) later(f func()) { p.outbox = append(p.outbox, f) }

// signal wakes the goroutine that receives from a channel of capacity one.
func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
