package calls

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/store"
)

// The errors of finding and following a call.
var (
	// ErrNotFound is the same for a call that is unknown, expired or another principal's.
	ErrNotFound = errors.New("no such call")
	// ErrFuture is for following a call from an entry that it does not have yet.
	ErrFuture = errors.New("the call has no such entry")
	// ErrExpired is for following a call whose entries the store no longer has.
	ErrExpired = errors.New("the call's entries have expired")
	// ErrStopping says that this replica has drained. The call may go on at another.
	ErrStopping = errors.New("holdfast is shutting down")
)

// Options configures a [Book]. The hooks are optional, and must not block.
type Options struct {
	// Launch starts an attempt, and must not block.
	Launch func(Launch) Runner
	// OnEnd is called once for each call, on the replica that ended it.
	OnEnd func(Spec, Ending)
	// OnTakeover is called when this replica has taken over a call that was running elsewhere.
	OnTakeover func(Spec)
	// OnDecision is called once for each ticket that a person decides, on the call's owner.
	OnDecision func(Spec, Verdict)
	// StreamBytes says how much of a call's notifications is kept in memory for slow followers. The default is 4 MiB.
	StreamBytes func() int
	// ApprovalTimeout is how long a ticket lasts. The default is an hour.
	ApprovalTimeout time.Duration
	Logger          *slog.Logger
}

// Book is one replica's access to all calls, and the home of those that it owns.
type Book struct {
	store   *store.Store
	options Options
	logger  *slog.Logger
	// complaints keeps an outage, which every call meets, from flooding the log.
	complaints rate.Sometimes

	keys, tickets           *store.Table // synced
	claims, requests, tasks *store.Table
	cuts                    cuts
	admitted                chan struct{} // holds a token if a call has come in

	ctx     context.Context // ends with Run
	stop    context.CancelFunc
	serving context.Context // ends with Drain, and followers with it
	drained context.CancelCauseFunc
	unhooks []func()
	work    sync.WaitGroup

	mu       sync.Mutex // guards all that follows; may be taken with an owner's mu held, never the reverse
	roster   roster
	draining bool // no call is taken over
	closed   bool // no call is begun
	stopped  bool // work is being waited for
}

// New returns a book on s. It answers other replicas at once; call [Book.Run] too.
func New(s *store.Store, options Options) *Book {
	if options.StreamBytes == nil {
		options.StreamBytes = func() int { return 4 << 20 }
	}
	options.ApprovalTimeout = cmp.Or(max(options.ApprovalTimeout, 0), time.Hour)
	b := &Book{
		store:      s,
		options:    options,
		logger:     cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		complaints: rate.Sometimes{Interval: 10 * time.Second},
		keys:       s.Table("keys", store.TableOptions{Synced: true}),
		tickets:    s.Table("tickets", store.TableOptions{Synced: true}),
		claims:     s.Table("claims", store.TableOptions{}),
		requests:   s.Table("requests", store.TableOptions{}),
		tasks:      s.Table("tasks", store.TableOptions{}),
		roster:     newRoster(),
		admitted:   make(chan struct{}, 1),
	}
	b.ctx, b.stop = context.WithCancel(context.Background())
	b.serving, b.drained = context.WithCancelCause(context.Background())
	b.unhooks = []func(){
		s.Handle(commandTopic, b.handleCommand),
		s.Listen(departureTopic, b.hearDeparture),
		s.Listen(cutTopic, b.hearCut),
	}
	return b
}

// Run keeps the book's timers until ctx ends. It then ends the remaining calls
// as [Book.Drain] does, so cancel it after a drain, and before closing the store.
func (b *Book) Run(ctx context.Context) error {
	for b.awaitTending(ctx) == nil {
		b.cuts.expire()
		replica := b.store.Replica()
		for _, o := range b.owned() {
			o.tend(replica)
		}
	}
	b.Drain(ctx)
	for _, unhook := range b.unhooks {
		unhook()
	}
	b.stop()
	b.mu.Lock()
	b.stopped = true
	b.mu.Unlock()
	b.work.Wait()
	return nil
}

// awaitTending waits a second, and longer while there is no call, so that an idle daemon sleeps.
func (b *Book) awaitTending(ctx context.Context) error {
	if len(b.owned()) == 0 {
		select {
		case <-b.admitted:
		case <-time.After(time.Minute): // cuts still have to be forgotten
		case <-ctx.Done():
		}
	}
	return pause(ctx, time.Second)
}

// tend does what is due for a call, without blocking.
func (o *owner) tend(replica string) {
	o.renew(replica)
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case !o.active():
	case o.now.Hold != nil && time.Now().After(o.now.Hold.Expires):
		o.book.spawn(o.expire)
	case o.unattended():
		o.book.spawn(func() { o.failQuestions("the client has gone") })
	case o.quiet():
		o.announce(cmp.Or(o.now.Message, "Still running"), nil)
		o.publish()
	}
}

// spawn runs f on a goroutine that Run waits for. After that wait has begun, f
// finds the book's context done and returns at once.
func (b *Book) spawn(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stopped {
		go f()
	} else {
		b.work.Go(f)
	}
}

// Adopt turns a running call into a log, whose first event, if not zero, is
// first. Unless stored is true, the log stays in memory until [Call.Store].
func (b *Book) Adopt(spec Spec, runner Runner, first client.Event, stored bool) *Call {
	o := b.newOwner(spec)
	o.now.Attempts, o.accepted, o.saving.wanted = 1, true, stored
	_, open := b.admit(o)
	o.start(runner, first, false)
	if open {
		o.change(func() {})
	} else {
		o.abort(Replied, ErrStopping, ErrStopping.Error())
	}
	return o.call()
}

func (b *Book) log(id string) *store.Log { return b.store.Log("call/" + id) }

// ClaimOnce reports whether this is the first claim of id, on any replica, within ttl.
func (b *Book) ClaimOnce(ctx context.Context, id string, ttl time.Duration) (bool, error) {
	_, err := b.claims.Create(ctx, id, []byte{format}, ttl)
	if errors.Is(err, store.ErrConflict) {
		return false, nil
	}
	return err == nil, err
}
