package test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

// transports has, for each way to reach a server, a config entry that reaches a test server so.
var transports = map[string]func(*rig.World, testserver.Script) rig.Object{
	"stdio": func(w *rig.World, s testserver.Script) rig.Object { return w.Server(s) },
	"http":  func(w *rig.World, s testserver.Script) rig.Object { return rig.Object{"url": w.Remote(s).URL} },
	"sse":   func(w *rig.World, s testserver.Script) rig.Object { return rig.Object{"url": w.Remote(s).SSEURL} },
}

func TestACallWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	for name, entry := range transports {
		t.Run(name, func(t *testing.T) {
			w := rig.New(t)
			c := w.Connect(w.OpenOne(entry(w, testserver.Script{})).URL)
			for _, tool := range []string{"effect", "lookup"} { // a server's own hint is no licence to repeat
				wantServing(w, c)
				w.WantOutcome(c.Call(tool, rig.Object{"key": tool, "drop": true}), "unknown")
			}
			wantServing(w, c)
			w.WantRuns("effect", 1)
			w.WantRuns("lookup", 1)
		})
	}
}

func TestACallThatTimesOutIsCancelledAndNotRepeated(t *testing.T) {
	w := rig.New(t)
	c := w.Connect(w.OpenOne(w.Server(testserver.Script{}, rig.Object{"callTimeout": "2s"})).URL)
	c.Tools()
	w.WantOutcome(c.Call("effect", rig.Object{"key": "pay", "ms": endless}), "unknown")
	w.Await(testserver.Cancelled, "pay")
	w.WantRuns("pay", 1)
	if starts := w.Count(testserver.Start, ""); starts != 1 {
		t.Errorf("the server was started %d times", starts)
	}
}

func TestAServersOwnErrorIsItsAnswer(t *testing.T) {
	w := rig.New(t)
	c := w.Connect(w.OpenOne(w.Server(testserver.Script{}, rig.Object{"idempotent": []string{"*"}})).URL)
	m := c.Call("refuse", rig.Object{"key": "pay"})
	if m.Status != http.StatusOK || m.Code() != 404 || m.Get("error", "data", "order") != 7.0 {
		t.Errorf("the error arrived as %v", m)
	}
	w.WantRuns("pay", 1)
}

func TestCallsThatADeadServerNeverReadGoToItsReplacement(t *testing.T) {
	w := rig.New(t)
	c := w.Connect(w.Front(testserver.Script{}).URL)
	w.WantText(c.Call("stall", nil), "stalled")
	// The second is far larger than a pipe, so its write is still blocked when the server dies.
	small := c.Go("effect", rig.Object{"key": "small"})
	large := c.Go("effect", rig.Object{"key": "large", "padding": make([]int, 1<<20)})
	w.Eventually("both calls have outlived a quick answer", func() bool { return len(c.Received("")) == 2 })
	w.KillServers()
	w.WantText(<-small, "done small")
	w.WantText(<-large, "done large")
	w.WantRuns("small", 1)
	w.WantRuns("large", 1)
}

func TestAClientNeverNoticesThatARemoteServerForgotItsSession(t *testing.T) {
	w := rig.New(t)
	remote := w.Remote(testserver.Script{})
	c := w.Connect(w.OpenOne(rig.Object{"url": remote.URL}).URL)
	wantServing(w, c)
	remote.Kill()
	w.Eventually("holdfast has failed to reconnect", func() bool { return strings.Contains(w.Run("status", "--json"), "cannot be reached") })
	remote.Restart()
	w.WantText(c.Call("effect", rig.Object{"key": "pay"}), "done pay")
	w.WantRuns("pay", 1)
}

func TestASessionForgottenWith400IsRenewed(t *testing.T) {
	w := rig.New(t)
	remote := w.Remote(testserver.Script{ForgottenAs: http.StatusBadRequest})
	c := w.Connect(w.OpenOne(rig.Object{"url": remote.URL}).URL)
	wantServing(w, c)
	remote.Restart()
	// The call that meets the 400 may be given up, but must not be answered in a way that makes clients send it again.
	if m := c.Call("effect", rig.Object{"key": "pay"}); m.Status != http.StatusOK || m.Result == nil || w.Count(testserver.Effect, "pay") > 1 {
		t.Errorf("it ran %d times, and got %v", w.Count(testserver.Effect, "pay"), m)
	}
	wantServing(w, c)
}

func TestARemoteServerThatIsDownIsNotSentAndComesBack(t *testing.T) {
	w := rig.New(t)
	remote := w.Remote(testserver.Script{})
	c := w.Connect(w.OpenOne(rig.Object{"url": remote.URL}).URL)
	wantServing(w, c)
	remote.Kill()
	w.Eventually("calls are not sent", func() bool { return c.Call("effect", rig.Object{"key": "pay"}).Outcome() == "not_sent" })
	remote.Restart()
	w.Eventually("it is back", func() bool { return c.Call("echo", rig.Object{"text": "back"}).Text() == "back" })
	w.WantRuns("pay", 0)
}

func TestASessionSurvivesTheGatewaysDeath(t *testing.T) {
	w := rig.New(t)
	g := w.OpenOne(w.Server(testserver.Script{}))
	c := w.Connect(g.URL)
	wantServing(w, c)
	g.Crash()
	wantServing(w, c)
}
