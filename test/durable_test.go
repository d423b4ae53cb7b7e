package test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/store/storetest"
	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

const forever = 600_000 // milliseconds

// durable is a config whose one server, "s", has the given keys, and whose calls soon become tasks.
func durable(w *rig.World, keys rig.Object) rig.Object {
	return rig.Object{"taskAfter": "50ms", "drainTimeout": "100ms", "mcpServers": rig.Object{"s": w.Server(testserver.Script{}, keys)}}
}

func underKey(key string) rig.Object { return rig.Object{"holdfast/idempotencyKey": key} }

// abandonCall starts a call that reports progress, hangs up at the first event, and returns that event's id.
func abandonCall(w *rig.World, c *rig.Client, tool string, arguments rig.Object) (eventID string) {
	w.Helper()
	ctx, hangUp := context.WithCancel(w.Context())
	defer hangUp()
	c = c.At(c.URL)
	c.OnMessage = func(m rig.Message) {
		if eventID == "" {
			eventID = m.EventID
		}
		hangUp()
	}
	m := c.RequestAs(ctx, tool, "tools/call", rig.CallParams(tool, arguments, rig.Object{"progressToken": 1}))
	if eventID == "" {
		w.Fatalf("no event had an id: %v", m)
	}
	return eventID
}

func startSlowTask(w *rig.World, c *rig.Client, tool, key string) rig.Object {
	w.Helper()
	m := c.Call(tool, rig.Object{"key": key, "ms": forever})
	if m.Get("result", "resultType") != "task" {
		w.Fatalf("want a task, got %v", m)
	}
	return rig.Object{"taskId": m.Get("result", "taskId")}
}

type heldCalls struct {
	Approvals []struct {
		Ticket    string     `json:"ticket"`
		Arguments rig.Object `json:"arguments"`
	} `json:"approvals"`
}

func awaitHeld(w *rig.World, n int) (held heldCalls) {
	w.Helper()
	w.Eventually("the calls were held", func() bool {
		held = w.RunJSON[heldCalls]("approvals", "--json")
		return len(held.Approvals) == n
	})
	return held
}

func TestCrashEndsEachCallTruthfully(t *testing.T) {
	w := rig.New(t)
	g := w.Open(durable(w, rig.Object{"idempotent": []string{"lookup"}}))
	c, tasked := w.Connect(g.URL), w.Connect(g.URL, rig.Tasked)
	w.WantText(c.Call("s__effect", rig.Object{"key": "keyed"}, underKey("k")), "done keyed")
	stream := abandonCall(w, c, "s__effect", rig.Object{"key": "cut", "ms": forever})
	task := startSlowTask(w, tasked, "s__lookup", "repeated")
	w.Await(testserver.Effect, "cut")
	w.Await(testserver.Effect, "repeated")
	g.Crash()

	w.WantOutcome(c.Resume(stream), "unknown")
	w.WantText(c.Call("s__effect", rig.Object{"key": "keyed"}, underKey("k")), "done keyed")
	if m := tasked.Request("tasks/get", task); m.Get("result", "status") != "working" {
		t.Fatalf("the idempotent task: %v", m)
	}
	w.Eventually("the idempotent call ran again", func() bool { return w.Count(testserver.Effect, "repeated") == 2 })
	w.WantRuns("cut", 1)
	w.WantRuns("keyed", 1)
}

func TestKeyedCallIsJoinedAfterItsRounds(t *testing.T) {
	w := rig.New(t)
	g := w.Open(durable(w, nil))
	eliciting := rig.Answering("elicitation", rig.Object{"action": "decline"})
	c, arguments := w.Connect(g.URL, rig.Stateless, eliciting), rig.Object{"key": "q"}
	asked, answers := c.Call("s__ask", arguments, underKey("k")), rig.Object{}
	for key := range asked.Get("result", "inputRequests").(rig.Object) {
		answers[key] = rig.Object{"action": "accept", "content": rig.Object{"name": "given"}}
	}
	for range 2 { // as if the first one's stream had broken
		round := rig.CallParams("s__ask", arguments, underKey("k"))
		round["requestState"], round["inputResponses"] = asked.Get("result", "requestState"), answers
		w.WantIn(c.Request("tools/call", round).Text(), "given")
	}

	joiner := w.Connect(g.URL, eliciting)
	w.WantIn(joiner.Call("s__ask", arguments, underKey("k")).Text(), "given")
	if again := joiner.Received("elicitation/create"); len(again) > 0 {
		t.Errorf("it was asked what had been answered: %v", again)
	}
	w.WantRuns("q", 1)
}

func TestLateSubscriberHearsThatATaskHasEnded(t *testing.T) {
	w := rig.New(t)
	c := w.Connect(w.Open(durable(w, nil)).URL, rig.Tasked)
	task := startSlowTask(w, c, "s__effect", "slow")
	c.Request("tasks/cancel", task)
	go c.RequestAs(t.Context(), "listen", "subscriptions/listen", rig.Object{"notifications": rig.Object{"taskIds": []any{task["taskId"]}}})
	if m := c.Await("notifications/tasks"); m.Get("params", "status") != "cancelled" {
		t.Fatalf("got %v", m)
	}
}

func TestLargeResultResumesWholeAfterACrash(t *testing.T) {
	w := rig.New(t)
	g := w.Open(durable(w, nil))
	c := w.Connect(g.URL)
	const size = 24 << 20
	first := c.Call("s__large", rig.Object{"bytes": size}, underKey("large"))
	events := c.Received("")
	if first.EventID == "" || len(events) == 0 {
		t.Fatalf("the stream had no ids: %v", first)
	}
	g.Crash()
	if again := c.Resume(events[0].EventID); len(again.Raw) < size || again.Raw != first.Raw {
		t.Fatalf("got %d bytes, then %d: %v", len(first.Raw), len(again.Raw), again)
	}
}

func TestHeldCallSurvivesACrashAndRunsAsShown(t *testing.T) {
	w := rig.New(t)
	g := w.Open(durable(w, rig.Object{"approve": []string{"mirror"}}))
	c := w.Connect(g.URL)
	stream := abandonCall(w, c, "s__mirror", rig.Object{"cents": uint64(1<<63 + 1)})
	g.Crash()

	w.WantIn(w.Run("approvals", "--json"), "9223372036854775809")
	ticket := awaitHeld(w, 1).Approvals[0].Ticket
	w.Run("approve", ticket)
	w.WantIn(c.Resume(stream).Raw, `{"cents":9223372036854775809}`)
	w.WantIn(c.Await("notifications/progress").Raw, ticket)
	if used, forged := w.Fail("approve", ticket), w.Fail("approve", strings.Repeat("A", len(ticket))); used != forged {
		t.Fatalf("a used ticket gets %q, a forged one %q", used, forged)
	}
}

func TestCancelledAndExpiredTicketsRunNothing(t *testing.T) {
	w := rig.New(t)
	config := durable(w, rig.Object{"approve": []string{"effect"}})
	g := w.Open(config)
	c := w.Connect(g.URL)
	abandonCall(w, c, "s__effect", rig.Object{"key": "cancelled"})
	ticket := awaitHeld(w, 1).Approvals[0].Ticket
	c.Notify("notifications/cancelled", rig.Object{"requestId": "s__effect"})
	awaitHeld(w, 0)
	w.Fail("approve", ticket)

	config["approvalTimeout"] = "1s"
	w.Configure(config)
	g.Crash()
	w.WantOutcome(c.Call("s__effect", rig.Object{"key": "expired"}), "not_sent")
	w.WantRuns("cancelled", 0)
	w.WantRuns("expired", 0)
}

func TestForgedAndForeignIdsRevealNothing(t *testing.T) {
	w := rig.New(t)
	config := durable(w, nil)
	tokens := map[string]string{"writer": "the-token-of-the-writer", "reader": "the-token-of-the-reader"}
	config["principals"] = rig.Object{
		"writer": rig.Object{"token": tokens["writer"], "allow": []string{"*"}},
		"reader": rig.Object{"token": tokens["reader"], "allow": []string{"*"}},
	}
	w.Configure(config)
	g := w.Serve()
	as := func(name string, era rig.Option) *rig.Client { return w.Connect(g.URL, era, rig.Bearer(tokens[name])) }
	const forged = "AAAAAAAAAAAAAAAAAAAAAAAAAA"

	writer, reader := as("writer", rig.Sessioned), as("reader", rig.Sessioned)
	stream := abandonCall(w, writer, "s__effect", rig.Object{"key": "stream", "ms": forever})
	call, _, _ := strings.Cut(stream, ".")
	for name, c := range map[string]*rig.Client{"principal": reader, "session": as("writer", rig.Sessioned)} {
		if foreign, unknown := c.Resume(stream), c.Resume(forged+".1.0"); foreign.Status != http.StatusGone || foreign.Raw != unknown.Raw {
			t.Errorf("another %s got %v, and for a forged id %v", name, foreign, unknown)
		}
	}
	for _, id := range []string{"nonsense", call + ".x.0", call + ".999.0", call + ".1.999"} {
		if m := writer.Resume(id); m.Status != http.StatusBadRequest {
			t.Errorf("%s: %v", id, m)
		}
	}

	owner, stranger := as("writer", rig.Tasked), as("reader", rig.Tasked)
	task := startSlowTask(w, owner, "s__effect", "task")
	for _, method := range []string{"tasks/get", "tasks/cancel"} {
		unknown := stranger.Request(method, rig.Object{"taskId": forged})
		for _, m := range []rig.Message{stranger.Request(method, task), owner.Request(method, rig.Object{"taskId": call})} {
			if m.Error == nil || string(m.Error) != string(unknown.Error) {
				t.Errorf("%s: got %v, and for a forged id %v", method, m, unknown)
			}
		}
	}
	if m := owner.Request("tasks/get", task); m.Get("result", "status") != "working" {
		t.Errorf("the task after a stranger's cancel: %v", m)
	}

	w.WantText(writer.Call("s__effect", rig.Object{"key": "first"}, underKey("k")), "done first")
	w.WantText(reader.Call("s__effect", rig.Object{"key": "second"}, underKey("k")), "done second")
}

func TestStoreOutageGuessesNothingAndEndsByItself(t *testing.T) {
	w := rig.New(t)
	nats := storetest.StartNATS(t, 1)
	w.Configure(durable(w, nil))
	g := w.Serve("--no-auth", "--nats", nats.URL())
	c := w.Connect(g.URL, rig.Tasked)
	task := startSlowTask(w, c, "s__effect", "task")

	nats.Stop(0)
	w.Eventually("/readyz said so", func() bool { return g.Status("/readyz") == http.StatusServiceUnavailable })
	keyedCall := c.Go("s__effect", rig.Object{"key": "keyed"}, underKey("k"))
	if m := c.Request("tasks/get", task); m.Status != http.StatusServiceUnavailable {
		t.Fatalf("a task while nobody can say who owns it: %v", m)
	}
	w.WantOutcome(<-keyedCall, "not_sent")
	w.WantRuns("keyed", 0)

	nats.Start(0)
	w.Eventually("holdfast was ready again", func() bool { return g.Status("/readyz") == http.StatusOK })
	if m := c.Request("tasks/get", task); m.Get("result", "status") != "working" {
		t.Fatalf("the task after the outage: %v", m)
	}
	plain := w.Connect(g.URL, rig.Stateless)
	w.WantText(plain.Call("s__effect", rig.Object{"key": "keyed"}, underKey("k")), "done keyed")
	w.WantRuns("task", 1)
}

func TestReplicaCatchesUpOnWhatItMissedWhileCutOff(t *testing.T) {
	w := rig.New(t)
	nats := storetest.StartNATS(t, 1)
	w.Configure(durable(w, nil))
	c := w.Connect(w.Serve("--no-auth", "--nats", nats.URL()).URL)
	sessions := nats.Replica().Table("sessions", store.TableOptions{})
	w.Must(sessions.Delete(t.Context(), c.Header.Get("Mcp-Session-Id"), 0)) // as another replica would, whose news is lost

	nats.Stop(0)
	nats.Start(0)
	w.Eventually("the session was gone", func() bool { return c.Request("ping", nil).Status == http.StatusNotFound })
}
