package test

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

func TestNoiseOnAServersStreamsGoesToItsLog(t *testing.T) {
	w := rig.New(t)
	c := w.Connect(w.OpenOne(w.Server(testserver.Script{Banner: true, CRLF: true})).URL)
	wantServing(w, c)
	w.WantIn(w.Run("logs", "s"), "testserver is ready")
	for range 3 {
		w.WantText(c.Call("noisy", nil), "heard")
	}
	w.WantIn(w.Run("logs", "s"), "a line of debug output")
	if starts := w.Count(testserver.Start, ""); starts != 1 {
		t.Errorf("the server was started %d times", starts)
	}
}

func TestLongConcurrentMessagesDoNotMix(t *testing.T) {
	w := rig.New(t)
	g := w.Front(testserver.Script{})
	var callers sync.WaitGroup
	for i := range 8 {
		c := w.Connect(g.URL)
		callers.Go(func() {
			for _, size := range []int{10, 70_000, 1 << 20} {
				text := strings.Repeat(fmt.Sprint(i), size)
				if m := c.Call("echo", rig.Object{"text": text}); m.Text() != text {
					t.Errorf("client %d got %v", i, m)
				}
			}
		})
	}
	callers.Wait()
}

func TestABodyWithLineBreaksReachesAStdioServerWhole(t *testing.T) {
	w := rig.New(t)
	c := w.Connect(w.Front(testserver.Script{}).URL)
	body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"text":"whole"}}}`
	w.WantText(c.Post(strings.ReplaceAll(body, `{`, "{\r\n")), "whole")
}

func TestAnUnreadableAnswerEndsOnlyItsOwnCall(t *testing.T) {
	w := rig.New(t)
	c := w.Connect(w.Front(testserver.Script{}).URL)
	other := c.Go("effect", rig.Object{"key": "other", "ms": 1000})
	w.Await(testserver.Effect, "other")
	m := c.Call("verbatim", rig.Object{"text": `{"content":[],"structuredContent":{"mean":NaN}}`})
	w.WantOutcome(m, "unknown")
	w.WantIn(m.Text(), "JSON")
	w.WantText(<-other, "done other")
}

func TestValuesArriveAsTheyWereSent(t *testing.T) {
	values := []string{`9007199254740993`, `0.1234567890123456789`, `1e400`, `"cut \ud83d"`, "\"not UTF-8 \xff\"", `"\u00e9<&>"`}
	results := []string{
		`"content":[{"type":"hologram","depth":3}]`,
		`"content":[],"structuredContent":{"twice":1,"twice":2}`,
		`"content":[],"x-future":[null]`,
	}
	everyPairing(t, func(w *rig.World, connect func(...rig.Option) *rig.Client) {
		c := connect()
		for _, value := range values {
			arguments := `{"value":` + value + `}`
			w.WantIn(c.Call("mirror", jsontext.Value(arguments)).Raw, arguments, `"x-vendor":1`, `"x-future":true`)
		}
		for _, result := range results {
			m := c.Call("verbatim", rig.Object{"text": `{` + result + `,"resultType":"complete","_meta":{"example.com/trace":"back"}}`})
			w.WantIn(m.Raw, result, `"example.com/trace":"back"`)
		}
		w.WantIn(c.Call("inspect", nil, rig.Object{"example.com/trace": "there"}).Text(), `"example.com/trace":"there"`)
		for _, id := range []string{`0`, `-1`, `"0"`, `""`, `"a \"b\""`, `9007199254740993`} {
			if m := c.RequestAs(w.Context(), jsontext.Value(id), "tools/call", rig.CallParams("echo", nil)); string(m.ID) != id || m.Result == nil {
				w.Errorf("request %s was answered by %v", id, m)
			}
		}
	})
}

func TestEqualIDsAndProgressTokensStayApart(t *testing.T) {
	w := rig.New(t)
	g := w.Front(testserver.Script{})
	var callers sync.WaitGroup
	for i := range 8 {
		c, key := w.Connect(g.URL, []rig.Option{rig.Sessioned, rig.Stateless}[i%2]), fmt.Sprint("client ", i)
		callers.Go(func() {
			params := rig.CallParams("effect", rig.Object{"key": key, "ms": 400, "steps": 4}, rig.Object{"progressToken": "same"})
			m := c.RequestAs(w.Context(), "same", "tools/call", params)
			reports := c.Received("notifications/progress")
			foreign := slices.ContainsFunc(reports, func(p rig.Message) bool {
				return p.Get("params", "progressToken") != "same" || p.Get("params", "message") != key
			})
			if m.Text() != "done "+key || len(reports) == 0 || foreign {
				t.Errorf("%s got %v, then %v", key, reports, m)
			}
		})
	}
	callers.Wait()
}

func TestACancelHitsOnlyItsOwnCall(t *testing.T) {
	w := rig.New(t)
	g := w.Front(testserver.Script{})
	clients := map[string]*rig.Client{"cancelled": w.Connect(g.URL), "spared": w.Connect(g.URL)}
	for key, c := range clients {
		go c.RequestAs(w.Context(), "same", "tools/call", rig.CallParams("effect", rig.Object{"key": key, "ms": endless}))
		w.Await(testserver.Effect, key)
	}
	clients["cancelled"].Notify("notifications/cancelled", rig.Object{"requestId": "same"})
	w.Await(testserver.Cancelled, "cancelled")
	wantServing(w, clients["cancelled"])
	if w.Count(testserver.Cancelled, "spared") > 0 || w.Count(testserver.Start, "") != 1 {
		t.Error("the cancel did more than end its own call")
	}
}

func TestClientsWithDifferentRootsDoNotShare(t *testing.T) {
	w := rig.New(t)
	g := w.Front(testserver.Script{})
	clients := map[string]*rig.Client{}
	for _, uri := range []string{"file:///first", "file:///second"} {
		clients[uri] = w.Connect(g.URL, rig.Answering("roots", rig.Object{"roots": []rig.Object{{"uri": uri}}}))
		clients[uri].Listen()
	}
	for range 2 {
		for uri, c := range clients {
			w.WantIn(c.Call("ask", rig.Object{"key": uri, "method": "roots/list"}).Text(), uri)
		}
	}
	if effects := w.Entries(testserver.Effect); effects[0].PID == effects[1].PID {
		t.Error("one process serves both")
	}
}
