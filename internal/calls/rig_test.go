package calls

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/store/storetest"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const patience = time.Minute

// puppet is a Runner that a test drives.
type puppet struct {
	order     Launch
	steps     chan step
	answers   chan client.Answers
	cancelled chan string
	closed    chan struct{}
	attempts  atomic.Int32
}

type step struct {
	event client.Event
	err   error
}

func newPuppet() *puppet {
	return &puppet{
		steps: make(chan step, 64), answers: make(chan client.Answers, 8),
		cancelled: make(chan string, 8), closed: make(chan struct{}, 8),
	}
}

func (p *puppet) Next(ctx context.Context) (client.Event, error) {
	select {
	case s := <-p.steps:
		return s.event, s.err
	case <-ctx.Done():
		return client.Event{}, ctx.Err()
	}
}

func (p *puppet) Answer(a client.Answers) error { p.answers <- a; return nil }
func (p *puppet) Attempts() int                 { return int(p.attempts.Load()) }
func (p *puppet) Cancel(reason string)          { p.cancelled <- reason }
func (p *puppet) Close()                        { p.closed <- struct{}{} }

func (p *puppet) emit(e client.Event) { p.steps <- step{event: e} }
func (p *puppet) fail(err error)      { p.steps <- step{err: err} }

func (p *puppet) progress(n int) {
	p.emit(client.Event{Notification: wire.NewNotification(wire.Progress, wire.Object{{Name: "progress", Value: wire.Marshal(n)}})})
}

func (p *puppet) reply(text string) {
	p.emit(client.Event{Reply: wire.NewResult(wire.Raw("7"), wire.Object{{Name: "text", Value: wire.Quote(text)}})})
}

func (p *puppet) ask(keys ...string) {
	questions := map[string]client.Question{}
	for _, key := range keys {
		questions[key] = client.Question{Method: "elicitation/create", Params: wire.Raw(`{"message":"sure?"}`)}
	}
	p.emit(client.Event{Challenge: &client.Challenge{Questions: questions}})
}

// site is a few replicas, and a record of what any of them launched and ended.
type site struct {
	*testing.T
	options   Options
	nats      *storetest.NATS
	launched  chan *puppet
	endings   chan Ending
	takeovers chan Spec
}

type replica struct {
	*Book
	stop func()
}

func newSite(t *testing.T) *site {
	return &site{T: t, launched: make(chan *puppet, 64), endings: make(chan Ending, 2*maxHeld), takeovers: make(chan Spec, 64)}
}

// alone starts a replica with an embedded store.
func (s *site) alone() replica { return s.on(storetest.Open(s.T, store.Options{})) }

// replica starts one more replica on the site's NATS server.
func (s *site) replica() replica {
	if s.nats == nil {
		s.nats = storetest.StartNATS(s.T, 1)
	}
	return s.on(s.nats.Replica())
}

func (s *site) on(st *store.Store) replica {
	options := s.options
	options.Launch = func(order Launch) Runner {
		p := newPuppet()
		p.order = order
		s.launched <- p
		return p
	}
	options.OnEnd = func(_ Spec, e Ending) { s.endings <- e }
	options.OnTakeover = func(spec Spec) { s.takeovers <- spec }
	b := New(st, options)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = b.Run(ctx) })
	stop := func() {
		cancel()
		running.Wait()
	}
	s.Cleanup(stop)
	return replica{b, stop}
}

// kill ends a replica without letting it write another word.
func (r replica) kill() {
	r.Book.stop()
	for _, o := range r.owned() {
		o.depose()
	}
	r.stop()
	r.store.Close()
}

func payment() Spec {
	return Spec{Principal: "writer", Method: "tools/call", Server: "bank", Tool: "pay", Arguments: wire.Raw(`{"cents":100}`)}
}

func with(spec Spec, edits ...func(*Spec)) Spec {
	for _, edit := range edits {
		edit(&spec)
	}
	return spec
}

func idempotent(s *Spec) { s.Idempotent = true }
func guarded(s *Spec)    { s.NeedsApproval = true }
func keyed(s *Spec)      { s.Key = "order-7" }
func reporting(s *Spec)  { s.ProgressToken = wire.Raw(`"p"`) }
func inSession(s *Spec)  { s.Session, s.RequestID = "session", wire.Raw("1") }

// adopt returns a running call that is stored.
func (s *site) adopt(r replica, spec Spec) (*Call, *puppet) {
	s.Helper()
	p := newPuppet()
	c := r.Adopt(spec, p, client.Event{}, true)
	s.ok(c.Store(s.Context()))
	return c, p
}

func (s *site) begin(r replica, spec Spec) *Call {
	s.Helper()
	c, err := r.Begin(s.Context(), spec)
	s.ok(err)
	return c
}

func (s *site) find(r replica, c *Call) *Call {
	s.Helper()
	found, err := r.Find(s.Context(), c.Spec().Principal, c.ID())
	s.ok(err)
	return found
}

func (s *site) state(c *Call) State {
	s.Helper()
	state, err := c.State(s.Context())
	s.ok(err)
	return state
}

func (s *site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// wantNoLaunch checks that nothing was launched beyond what the test has received.
func (s *site) wantNoLaunch() {
	s.Helper()
	if len(s.launched) > 0 {
		s.Fatalf("launched %+v", (<-s.launched).order)
	}
}

// reader is a follower that a test pulls from.
type reader struct {
	*testing.T
	pull func() (Entry, error, bool)
}

func (s *site) follow(c *Call, after uint64) reader {
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	pull, stop := iter.Pull2(c.Follow(ctx, after))
	s.Cleanup(func() {
		cancel()
		stop()
	})
	return reader{s.T, pull}
}

// until returns the entries up to the first of that kind.
func (r reader) until(kind Kind) []Entry {
	r.Helper()
	var entries []Entry
	for {
		e, err, ok := r.pull()
		if err != nil || !ok {
			r.Fatalf("no %s entry: after %v came %v", kind, kinds(entries), err)
		}
		if entries = append(entries, e); e.Kind == kind {
			return entries
		}
	}
}

func (r reader) next(kind Kind) Entry {
	r.Helper()
	entries := r.until(kind)
	return entries[len(entries)-1]
}

// wantAnswer checks the server's text, or holdfast's outcome.
func (r reader) wantAnswer(want string) Entry {
	r.Helper()
	e := r.next(Replied)
	if got := answerOf(e.Message); got != want {
		r.Fatalf("the answer is %q, want %q: %s", got, want, e.Message.Append(nil))
	}
	return e
}

func answerOf(m *wire.Message) string { return m.Meta.Text(wire.MetaOutcome) + m.Body.Text("text") }

func kinds(entries []Entry) string {
	var words []string
	for _, e := range entries {
		words = append(words, string(e.Kind))
	}
	return strings.Join(slices.Compact(words), " ")
}

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatalf("no %T arrived", *new(T))
		panic("unreachable")
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// race runs f on n goroutines at once.
func race(n int, f func(i int)) {
	var racers sync.WaitGroup
	for i := range n {
		racers.Go(func() { f(i) })
	}
	racers.Wait()
}
