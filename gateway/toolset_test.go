package gateway_test

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/gateway"
	"github.com/holdfast-mcp/holdfast/pool"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

type order struct {
	Item  string `json:"item" jsonschema:"what to buy"`
	Count int    `json:"count,omitzero"`
}

// mount runs a gateway under a prefix of someone else's mux, until stop or the end of the test.
func mount(w *rig.World, options gateway.Options) (g *gateway.Gateway, url string, stop func()) {
	options.StateDir = w.Path("state")
	g, err := gateway.New(w.Context(), options)
	w.Must(err)
	w.Must(g.Apply(gateway.Config{Single: true, TaskAfter: 50 * time.Millisecond, DrainTimeout: time.Minute}))
	mux := http.NewServeMux()
	mux.Handle("/tools/", http.StripPrefix("/tools", g))
	server := httptest.NewServer(mux)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- g.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			w.Error(err)
		}
		server.Close()
	})
	w.Cleanup(stop)
	return g, server.URL + "/tools/mcp", stop
}

func shop[Out any](f func(context.Context, *gateway.ToolCall, order) (Out, error)) gateway.Options {
	tools := &gateway.Toolset{Name: "shop"}
	tools.Add(gateway.Tool{Name: "buy"}, f)
	return gateway.Options{Toolsets: []*gateway.Toolset{tools}}
}

func TestSchemasAreDerivedAndArgumentsValidated(t *testing.T) {
	w := rig.New(t)
	var runs atomic.Int32
	_, url, _ := mount(w, shop(func(_ context.Context, _ *gateway.ToolCall, o order) ([]order, error) {
		runs.Add(1)
		return []order{o}, nil
	}))
	older, newer := w.Connect(url), w.Connect(url, rig.Stateless)
	w.WantIn(newer.Request("tools/list", nil).Raw, "what to buy", `"required":["item"]`, `"type":"array"`)
	for _, invalid := range []rig.Object{{}, {"item": 1}, {"item": "tea", "colour": "green"}} {
		w.WantIn(older.Call("buy", invalid).Text(), "invalid arguments")
	}
	if runs.Load() != 0 {
		t.Error("the tool ran on invalid arguments")
	}
	tea := rig.Object{"item": "tea"}
	if m := newer.Call("buy", tea); m.Get("result", "structuredContent", 0, "item") != "tea" {
		t.Errorf("got %v", m)
	}
	// The older era allows only objects.
	if m := older.Call("buy", tea); m.Get("result", "structuredContent", "result", 0, "item") != "tea" ||
		older.Request("tools/list", nil).Get("result", "tools", 0, "outputSchema", "type") != "object" {
		t.Errorf("got %v", m)
	}
}

func TestBytesAndRawJSONHaveTheSchemasOfTheirEncodings(t *testing.T) {
	type file struct {
		Data   []byte         `json:"data"`
		Labels jsontext.Value `json:"labels"`
	}
	w := rig.New(t)
	tools := &gateway.Toolset{Name: "files"}
	tools.Add(gateway.Tool{Name: "put"}, func(_ context.Context, _ *gateway.ToolCall, f file) (string, error) {
		return string(f.Data) + " " + string(f.Labels), nil
	})
	_, url, _ := mount(w, gateway.Options{Toolsets: []*gateway.Toolset{tools}})
	w.WantText(w.Connect(url).Call("put", rig.Object{"data": "dGVh", "labels": rig.Object{"hot": true}}), `tea {"hot":true}`)
}

func TestOnlyPublicErrorsReachTheCaller(t *testing.T) {
	w := rig.New(t)
	options := shop(func(_ context.Context, _ *gateway.ToolCall, o order) (string, error) {
		switch o.Item {
		case "panic":
			panic("private panic")
		case "internal":
			return "", errors.New("private error")
		case "water":
			return "bought", gateway.Public(nil)
		}
		return "", gateway.Public(errors.New("sold out"))
	})
	log, err := os.Create(w.Path("tool.log"))
	w.Must(err)
	defer log.Close()
	options.Logger = slog.New(slog.NewTextHandler(log, nil))
	_, url, _ := mount(w, options)
	c := w.Connect(url)
	for _, item := range []string{"panic", "internal"} {
		if m := c.Call("buy", rig.Object{"item": item}); m.Get("result", "isError") != true || strings.Contains(m.Raw, "private") {
			t.Errorf("%s: %v", item, m)
		}
	}
	w.WantText(c.Call("buy", rig.Object{"item": "tea"}), "sold out")
	w.WantText(c.Call("buy", rig.Object{"item": "water"}), "bought")
	logged, err := os.ReadFile(log.Name())
	w.Must(err)
	w.WantIn(string(logged), "private panic", "private error")
}

func TestAToolReportsAsksAndKnowsItsCaller(t *testing.T) {
	w := rig.New(t)
	options := shop(func(ctx context.Context, call *gateway.ToolCall, _ order) (string, error) {
		call.Progress(1, 2, "asking")
		form, err := call.Elicit[struct {
			Street string `json:"street"`
		}](ctx, "Where to?")
		return call.Principal().Name + " " + call.Anchor() + " " + form.Street, err
	})
	options.Authenticator = gateway.AuthenticatorFunc(func(_ *http.Request, method string, body []byte) (*gateway.Principal, error) {
		if method == "tools/list" || strings.Contains(string(body), "contraband") {
			return nil, &gateway.Denial{Status: http.StatusForbidden, Message: "not for you"}
		}
		return &gateway.Principal{Name: "buyer", Allow: []string{"*"}}, nil
	})
	_, url, _ := mount(w, options)
	c := w.Connect(url, rig.Answering("elicitation", rig.Object{"action": "accept", "content": rig.Object{"street": "harbour"}}))
	w.WantText(c.Call("buy", rig.Object{"item": "tea"}, rig.Object{"progressToken": 1, "holdfast/parentAnchor": "run:0001"}), "buyer run:0001 harbour")
	w.WantIn(c.Await("notifications/progress").Raw, "asking")
	if a, b := c.Request("tools/list", nil), c.Call("buy", rig.Object{"item": "contraband"}); a.Status != 403 || b.Status != 403 {
		t.Errorf("the authenticator's refusals came as %v and %v", a, b)
	}
}

func TestASuspendedToolResumesAfterARestartWithItsStateAndTheVerdict(t *testing.T) {
	w := rig.New(t)
	options := shop(func(_ context.Context, call *gateway.ToolCall, o order) (string, error) {
		resumed, err := call.Resumed[string]()
		switch {
		case err != nil:
			return "", err
		case resumed == nil:
			return "", call.Suspend("buy "+o.Item, "quote 7")
		case resumed.Approved:
			return "bought", nil
		}
		return "released " + resumed.State + ": " + resumed.Reason, nil
	})
	_, url, stop := mount(w, options)
	task := w.Connect(url, rig.Tasked).Call("buy", rig.Object{"item": "a yacht"}).Get("result", "taskId")
	stop()

	g, url, _ := mount(w, options)
	held, err := g.Approvals(t.Context(), gateway.Local)
	if err != nil || len(held) != 1 || held[0].Summary != "buy a yacht" {
		t.Fatalf("held: %v, %v", held, err)
	}
	if _, err := g.Decide(t.Context(), &gateway.Principal{Name: "local"}, held[0].Ticket, gateway.Verdict{Approve: true}); !errors.Is(err, gateway.ErrNoTicket) {
		t.Errorf("a caller that does not approve got %v", err)
	}
	decision, err := g.Decide(t.Context(), gateway.Local, held[0].Ticket, gateway.Verdict{Reason: "too dear"})
	w.Must(err)
	answer, err := decision.Result(t.Context())
	w.Must(err)
	w.WantIn(string(answer.RawBody()), "released quote 7: too dear")
	w.WantIn(w.Connect(url, rig.Tasked).Request("tasks/get", rig.Object{"taskId": task}).Raw, `"completed"`, "too dear")
}

func TestShutdownRefusesNewCallsAndFinishesOldOnes(t *testing.T) {
	w := rig.New(t)
	started, finish := make(chan struct{}), make(chan struct{})
	g, url, stop := mount(w, shop(func(context.Context, *gateway.ToolCall, order) (string, error) {
		close(started)
		<-finish
		return "bought", nil
	}))
	c := w.Connect(url)
	answer := c.Go("buy", rig.Object{"item": "tea"})
	<-started
	go stop()
	w.Eventually("shutdown has begun", func() bool { return g.Ready() != nil })
	if m := c.Call("buy", rig.Object{"item": "more"}); m.Status != http.StatusServiceUnavailable {
		t.Errorf("got %v", m)
	}
	close(finish)
	w.WantText(<-answer, "bought")
}

func TestCancellingACallEndsTheToolsContext(t *testing.T) {
	w := rig.New(t)
	started, ended := make(chan struct{}), make(chan struct{})
	_, url, _ := mount(w, shop(func(ctx context.Context, _ *gateway.ToolCall, _ order) (string, error) {
		close(started)
		<-ctx.Done()
		close(ended)
		return "", ctx.Err()
	}))
	c := w.Connect(url, rig.Tasked)
	task := rig.Object{"taskId": c.Call("buy", rig.Object{"item": "tea"}).Get("result", "taskId")}
	<-started
	go c.Request("subscriptions/listen", rig.Object{"notifications": rig.Object{"taskIds": []any{task["taskId"], "unknown"}}})
	if m := c.Await("notifications/subscriptions/acknowledged"); strings.Contains(m.Raw, "unknown") {
		t.Errorf("acknowledged %v", m)
	}
	c.Request("tasks/cancel", task)
	<-ended
	w.WantIn(c.Await("notifications/tasks").Raw, `"cancelled"`, "subscriptionId")
}

func TestOnlyAnIdempotentToolRunsAgainOnTheNextGateway(t *testing.T) {
	w := rig.New(t)
	started := make(chan struct{}, 2)
	work := func(ctx context.Context, call *gateway.ToolCall, _ struct{}) (string, error) {
		if call.Attempt() == 1 {
			started <- struct{}{}
			<-ctx.Done()
		}
		return fmt.Sprint("attempt ", call.Attempt(), " for ", call.Principal().Name), ctx.Err()
	}
	tools := &gateway.Toolset{Name: "shop"}
	tools.Add(gateway.Tool{Name: "count", Idempotent: true}, work)
	tools.Add(gateway.Tool{Name: "buy"}, work)
	options := gateway.Options{Toolsets: []*gateway.Toolset{tools}}

	g, url, stop := mount(w, options)
	c, tasks := w.Connect(url, rig.Tasked), map[string]any{}
	for tool, want := range map[string]string{"count": "attempt 2 for local", "buy": `"unknown"`} {
		tasks[want] = c.Call(tool, nil).Get("result", "taskId")
		<-started
	}
	w.Must(g.Apply(gateway.Config{DrainTimeout: time.Millisecond}))
	stop()

	_, url, _ = mount(w, options)
	c = w.Connect(url, rig.Tasked)
	for want, task := range tasks {
		get := func() rig.Message { return c.Request("tasks/get", rig.Object{"taskId": task}) }
		w.Eventually("the task has ended", func() bool { return get().Get("result", "status") == "completed" })
		w.WantIn(get().Raw, want)
	}
}

func TestAnInvalidServerIsRefused(t *testing.T) {
	w := rig.New(t)
	g, _, _ := mount(w, gateway.Options{})
	if err := g.Apply(gateway.Config{Servers: []pool.Server{{Name: "bare"}}}); err == nil || g.Root().Server("bare") != nil {
		t.Errorf("a server with no command gave %v", err)
	}
}
