package test

import (
	"context"
	"encoding/json/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

func TestDeleteEndsASessionAndCancelsItsCalls(t *testing.T) {
	w := rig.New(t)
	c := w.Connect(w.Front(testserver.Script{}).URL)
	c.Go("effect", rig.Object{"key": "plain", "ms": 60_000})
	keyed := func() rig.Object { return rig.Object{"holdfast/idempotencyKey": "order"} }
	c.Go("effect", rig.Object{"key": "keyed", "ms": 1500}, keyed())
	w.Await(testserver.Effect, "plain")
	w.Await(testserver.Effect, "keyed")
	if first, second := c.Delete(), c.Delete(); first.Status != http.StatusNoContent || second.Status != http.StatusNotFound {
		t.Fatalf("got %v, then %v", first, second)
	}
	w.Await(testserver.Cancelled, "plain")
	w.WantText(w.Connect(c.URL).Call("effect", rig.Object{"key": "keyed", "ms": 1500}, keyed()), "done keyed")
	w.WantRuns("keyed", 1)
}

func TestOnlyAnIdleSessionIsReaped(t *testing.T) {
	w := rig.New(t)
	g := w.Open(rig.Object{"mcpServers": rig.Object{}, "limits": rig.Object{"sessionIdle": "2s", "sessions": 2}})
	listening := w.Connect(g.URL)
	listening.Listen()
	idle := w.Connect(g.URL)
	w.Eventually("there is room for a third session", func() bool {
		return w.NewClient(g.URL).Request("initialize", rig.Object{"protocolVersion": rig.SessionRevision}).Result != nil
	})
	if gone, kept := idle.Request("ping", nil), listening.Request("ping", nil); gone.Status != http.StatusNotFound || kept.Result == nil {
		t.Errorf("the idle one got %v, and the listening one %v", gone, kept)
	}
}

func TestTheNotificationStreamResumesWithNoGapOrRepeat(t *testing.T) {
	w := rig.New(t)
	g := w.Front(testserver.Script{})
	c := w.Connect(g.URL)
	c.Request("resources/subscribe", rig.Object{"uri": testserver.ResourceURI})
	c.Listen()
	start := c.Await("").EventID
	const updated = "notifications/resources/updated"
	c.Call("touch", nil)
	first := c.Await(updated)

	g.Crash()
	go c.Resume(start)
	w.Eventually("the stream is replayed", func() bool { return len(c.Received(updated)) == 2 })
	if replayed := c.Received(updated)[1]; replayed.EventID != first.EventID {
		t.Errorf("%q came back as %q", first.EventID, replayed.EventID)
	}
	w.Eventually("the subscription is restored", func() bool {
		c.Call("touch", nil)
		return len(c.Received(updated)) > 2
	})
	if next := c.Received(updated)[2]; next.EventID == first.EventID || next.EventID == "" {
		t.Errorf("the next event has the id %q", next.EventID)
	}
	for id, want := range map[string]int{"nonsense": 400, "feed.0999.0": 400, "feed.999999.0": 400, "UNKNOWN.1.0": 410} {
		if m := c.Resume(id); m.Status != want {
			t.Errorf("%s: want %d, got %v", id, want, m)
		}
	}
}

func TestOnlyTheLatestSessionRevisionIsPrimed(t *testing.T) {
	w := rig.New(t)
	g := w.Front(testserver.Script{})
	for version, primed := range map[string]bool{"2024-11-05": false, "2025-06-18": false, rig.SessionRevision: true} {
		c := w.Connect(g.URL, func(c *rig.Client) { c.Version = version })
		m := c.Call("effect", rig.Object{"key": "k", "ms": 20, "steps": 2}, rig.Object{"progressToken": 1})
		if m.EventID == "" || (len(c.Received("")) > 0) != primed {
			t.Errorf("%s: got %v with the id %q, after %v", version, m, m.EventID, c.Received(""))
		}
	}
}

func TestBatches(t *testing.T) {
	w := rig.New(t)
	g := w.Front(testserver.Script{})
	const effect = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"text":"hi"}}}`
	c := w.Connect(g.URL, func(c *rig.Client) { c.Version = "2025-03-26" })
	m := c.Post(`[` + effect + `,{"jsonrpc":"2.0","method":"notifications/initialized"},{"jsonrpc":"2.0","id":2,"method":"ping"},7]`)
	var answers []any
	if err := json.Unmarshal([]byte(m.Raw), &answers); err != nil || len(answers) != 3 {
		t.Fatalf("got %v", m)
	}
	w.WantIn(m.Raw, `"hi"`, `"id":2,"result":{}`, `-32600`)

	tooLong := c.Post(`[` + strings.Repeat(effect+",", 100) + effect + `]`)
	laterRevision := w.Connect(g.URL).Post(`[` + effect + `]`)
	if tooLong.Status != http.StatusBadRequest || !strings.Contains(tooLong.Raw, "100") || laterRevision.Status != http.StatusBadRequest {
		t.Errorf("got %v and %v", tooLong, laterRevision)
	}
}

func TestARequestStateIsBoundToItsRequestAndUsedOnce(t *testing.T) {
	w := rig.New(t)
	g := servePolicy(w, nil)
	eliciting := rig.Answering("elicitation", nil)
	c, other := w.Connect(g.URL, rig.Stateless, eliciting, tokenOf("writer")), w.Connect(g.URL, rig.Stateless, eliciting, tokenOf("reader"))
	asked := c.Call("s__ask", rig.Object{"key": "q"})
	state, answers := asked.Get("result", "requestState").(string), rig.Object{}
	for key := range asked.Get("result", "inputRequests").(rig.Object) {
		answers[key] = rig.Object{"action": "accept", "content": rig.Object{"name": "given"}}
	}
	round := func(c *rig.Client, key, state string, answers rig.Object) rig.Message {
		return c.Request("tools/call", rig.Object{"name": "s__ask", "arguments": rig.Object{"key": key}, "requestState": state, "inputResponses": answers})
	}
	for what, m := range map[string]rig.Message{
		"another principal": round(other, "q", state, answers),
		"other arguments":   round(c, "r", state, answers),
		"cut short":         round(c, "q", state[:len(state)-4], answers),
		"made up":           round(c, "q", "made up", answers),
	} {
		if m.Code() != -32602 {
			t.Errorf("%s: %v", what, m)
		}
	}
	again := round(c, "q", state, rig.Object{})
	if again.Get("result", "resultType") != "input_required" || round(c, "q", state, answers).Code() != -32602 {
		t.Fatalf("with no answers it must ask again, under a new state: %v", again)
	}
	w.WantIn(round(c, "q", again.Get("result", "requestState").(string), answers).Text(), "given")
	w.WantRuns("q", 1)
	w.WantRuns("r", 0)
}

func TestAReissuedCallIsAnsweredUnknownOnce(t *testing.T) {
	w := rig.New(t)
	c := w.Connect(w.Front(testserver.Script{}).URL, rig.Stateless)
	arguments := rig.Object{"key": "pay", "ms": 2000}
	ctx, hangUp := context.WithCancel(t.Context())
	go c.RequestAs(ctx, "cut", "tools/call", rig.CallParams("effect", arguments))
	w.Await(testserver.Effect, "pay")
	hangUp()
	w.Await(testserver.Cancelled, "pay")
	w.WantOutcome(c.Call("effect", arguments), "unknown")
	w.WantRuns("pay", 1)
	w.WantText(c.Call("effect", arguments), "done pay")
}

func TestASilentCallGetsKeepAliveProgress(t *testing.T) {
	w := rig.New(t)
	c := w.Connect(w.Front(testserver.Script{}).URL)
	const silence = 18 * time.Second
	w.WantText(c.Call("effect", rig.Object{"key": "k", "ms": silence.Milliseconds(), "steps": 1}, rig.Object{"progressToken": "t"}), "done k")
	reports := c.Received("notifications/progress")
	if len(reports) < 2 || reports[0].Get("params", "progress").(float64) >= 1 || reports[len(reports)-1].Get("params", "progress") != 1.0 {
		t.Errorf("want a sign of life, and then the server's own report unchanged: %v", reports)
	}
}

func TestTraceContextReachesTheServerAndTheTokenDoesNot(t *testing.T) {
	w := rig.New(t)
	const trace = "0af7651916cd43dd8448eb211c80319c"
	c := w.Connect(servePolicy(w, nil).URL, tokenOf("writer"))
	c.Header.Set("Traceparent", "00-"+trace+"-00f067aa0ba902b7-01")
	seen := c.Call("s__inspect", nil, rig.Object{"holdfast/parentAnchor": "sha256:0123abcd"}).Text()
	if !strings.Contains(seen, trace) || strings.Contains(seen, "writer-") || strings.Contains(seen, "parentAnchor") {
		t.Errorf("the server saw %s", seen)
	}
}

func TestOnlyTheClientThatWasAskedCanAnswer(t *testing.T) {
	w := rig.New(t)
	g := w.Front(testserver.Script{})
	silent := func(c *rig.Client) { c.Capabilities = rig.Object{"elicitation": rig.Object{}} }
	asked, other := w.Connect(g.URL, silent), w.Connect(g.URL, silent)
	result := asked.Go("ask", rig.Object{"key": "q"})
	answer := `{"jsonrpc":"2.0","id":` + string(asked.Await("elicitation/create").ID) + `,"result":{"action":`
	other.Post(answer + `"accept"}}`)
	asked.Post(answer + `"decline"}}`)
	w.WantIn((<-result).Text(), "decline")
}

func TestDecliningAPageDoesNotCallTheToolAgain(t *testing.T) {
	w := rig.New(t)
	c := w.Connect(w.Front(testserver.Script{}).URL, rig.Stateless)
	answer := func(action string) rig.Message {
		params := rig.CallParams("effect", rig.Object{"key": action})
		params["inputResponses"] = rig.Object{"url1": rig.Object{"action": action}}
		return c.Request("tools/call", params)
	}
	w.WantOutcome(answer("decline"), "not_sent")
	w.WantText(answer("accept"), "done accept")
	w.WantRuns("decline", 0)
}
