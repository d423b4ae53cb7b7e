package cluster

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/store/storetest"
	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

const serverName = "tools"

// A world is replicas that have one server configured.
type world struct {
	*testserver.Ledger
	t      *testing.T
	nats   *storetest.NATS
	server pool.Server
}

func newWorld(t *testing.T, script testserver.Script) *world {
	t.Helper()
	t.Parallel()
	ledger := testserver.NewLedger(t)
	argv := ledger.Command(script)
	return &world{ledger, t, storetest.StartNATS(t, 1), pool.Server{Name: serverName, Command: argv[0], Args: argv[1:]}}
}

type replica struct {
	t        *testing.T
	store    *store.Store
	cable    *storetest.Cable
	node     *Node
	root     *pool.View
	stopPool func()
}

func (w *world) replica() *replica {
	w.t.Helper()
	r := &replica{t: w.t}
	r.store, r.cable = w.nats.ReplicaOnCable()
	r.node = New(r.store)
	p := pool.New(pool.Options{Linger: true, Connect: r.node.Connect})
	r.root = p.View(pool.ViewOptions{})
	if err := r.root.Add(w.server); err != nil {
		w.t.Fatal(err)
	}
	run(w.t, func(ctx context.Context) error { return r.node.Run(ctx, r.root) })
	r.stopPool = run(w.t, p.Run)
	return r
}

// run runs f until it is stopped or the test ends.
func run(t *testing.T, f func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = f(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// A caller is one client of one replica.
type caller struct {
	*pool.View
	t    *testing.T
	name string
}

func (r *replica) caller(name string, o pool.ViewOptions) caller {
	o.Capabilities = wire.Raw(`{"elicitation":{}}`)
	return caller{r.root.Child(o), r.t, name}
}

func (r *replica) anyone() caller { return r.caller("anyone", pool.ViewOptions{}) }

func (c caller) start(tool, arguments string) *pool.Call {
	return c.Start(serverName, pool.Request{
		Method: "tools/call", Owner: c.name, Limits: client.Relay,
		Params: wire.Object{}.With("name", wire.Quote(tool)).With("arguments", wire.Raw(arguments)),
		Meta:   wire.Object{}.With(wire.MetaProgressToken, wire.Quote("mine")),
	})
}

// call returns a tool's whole result, or else "not_sent" or "unknown".
func (c caller) call(tool, arguments string) string {
	return c.finish(c.start(tool, arguments), func(client.Event) {})
}

func (c caller) finish(call *pool.Call, onEvent func(client.Event)) string {
	ctx, cancel := context.WithTimeout(c.t.Context(), testserver.Patience)
	defer cancel()
	for {
		event, err := call.Next(ctx)
		if outcome, ok := errors.AsType[*client.OutcomeError](err); ok {
			c.t.Log(err)
			return outcome.Outcome.String()
		} else if err != nil {
			return err.Error()
		} else if event.Reply != nil {
			return string(event.Reply.RawBody())
		}
		onEvent(event)
	}
}

// meanwhile makes a call in the background.
func (c caller) meanwhile(tool, arguments string) <-chan string {
	result := make(chan string, 1)
	go func() { result <- c.call(tool, arguments) }()
	return result
}

// pair returns two replicas that both use the server, of which the first is its home.
func (w *world) pair() (home, guest *replica) {
	w.t.Helper()
	home, guest = w.replica(), w.replica()
	w.want(home.anyone().call("echo", `{"text":"at home"}`), "at home")
	w.want(guest.anyone().call("echo", `{"text":"away"}`), "away")
	w.wantStarts(1)
	return home, guest
}

func (w *world) want(got, part string) {
	w.t.Helper()
	if !strings.Contains(got, part) {
		w.t.Errorf("got %.300s, want %q in it", got, part)
	}
}

func (w *world) wantStarts(n int) {
	w.t.Helper()
	if starts := w.Count(testserver.Start, ""); starts != n {
		w.t.Errorf("the server started %d times, want %d", starts, n)
	}
}
