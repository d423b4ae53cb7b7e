package test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

func tokenOf(principal string) rig.Option {
	return rig.Bearer(principal + "-0123456789abcdef0123456789abcdef")
}

// servePolicy serves the servers "s" and "vault". The writer may use both; the reader only s, less its effect.
func servePolicy(w *rig.World, more rig.Object) *rig.Gateway {
	config := rig.Object{
		"mcpServers": rig.Object{
			"s":     w.Server(testserver.Script{}, rig.Object{"excludeTools": []string{"ref*"}}),
			"vault": w.Server(testserver.Script{}, rig.Object{"includeTools": []string{"lookup"}}),
		},
		"principals": rig.Object{
			"writer": rig.Object{"token": "writer-0123456789abcdef0123456789abcdef", "allow": []string{"*"}},
			"reader": rig.Object{"token": "reader-0123456789abcdef0123456789abcdef", "allow": []string{"s__*"}, "deny": []string{"s__effect"}},
		},
	}
	maps.Copy(config, more)
	w.Configure(config)
	return w.Serve()
}

func TestEveryHTTPMethodNeedsAToken(t *testing.T) {
	w := rig.New(t)
	c := w.Connect(servePolicy(w, nil).URL, tokenOf("writer"))
	stranger := c.At(c.URL)
	tokenOf("stranger")(stranger)
	for what, m := range map[string]rig.Message{
		"POST":         stranger.Call("s__effect", rig.Object{"key": "x"}),
		"a large POST": stranger.Call("s__effect", rig.Object{"key": "x", "pad": strings.Repeat("x", 100_000)}),
		"garbage":      stranger.Post("{"),
		"GET":          stranger.Resume("feed.1.0"),
		"DELETE":       stranger.Delete(),
	} {
		if m.Status != http.StatusUnauthorized {
			t.Errorf("%s: %v", what, m)
		}
	}
	w.WantText(c.Call("s__echo", rig.Object{"text": "mine"}), "mine")
	w.WantRuns("x", 0)
}

func TestAHiddenToolLooksUnknownAndIsNeverSent(t *testing.T) {
	for era, speak := range rig.Eras {
		t.Run(era, func(t *testing.T) {
			w := rig.New(t)
			g := servePolicy(w, nil)
			for url, prefix := range map[string]string{g.URL: "s__", g.URL + "/s": ""} {
				c := w.Connect(url, speak, tokenOf("reader"))
				listed := c.Tools()
				unknown := c.Call(prefix+"absent", nil)
				for _, tool := range []string{"effect", "refuse"} {
					hidden := c.Call(prefix+tool, rig.Object{"key": "hidden"})
					if slices.Contains(listed, prefix+tool) || hidden.Code() != -32602 || hidden.Status != unknown.Status ||
						strings.Replace(string(hidden.Error), tool, "absent", 1) != string(unknown.Error) {
						t.Errorf("%s: hidden %v, unknown %v, listed %v", url, hidden, unknown, listed)
					}
				}
				w.WantText(c.Call(prefix+"lookup", rig.Object{"key": "allowed"}), "done allowed")
			}
			w.WantRuns("hidden", 0)
		})
	}
}

func TestAServerOutOfReachShowsNothingAndIsNotStarted(t *testing.T) {
	w := rig.New(t)
	g := servePolicy(w, nil)
	c := w.Connect(g.URL, tokenOf("reader"))
	for _, method := range []string{"tools/list", "prompts/list"} {
		if m := c.Request(method, nil); strings.Contains(m.Raw, "vault") || !strings.Contains(m.Raw, "s__") {
			t.Errorf("%s: %v", method, m)
		}
	}
	if m := c.Request("prompts/get", rig.Object{"name": "vault__greeting"}); m.Code() != -32602 {
		t.Errorf("its prompt: %v", m)
	}
	hidden, unknown := w.NewClient(g.URL+"/vault", rig.Stateless, tokenOf("reader")), w.NewClient(g.URL+"/absent", rig.Stateless, tokenOf("reader"))
	read := rig.Object{"uri": testserver.ResourceURI}
	if a, b := hidden.Request("resources/read", read), unknown.Request("resources/read", read); a.Status != http.StatusNotFound ||
		strings.Replace(a.Raw, "vault", "absent", 1) != b.Raw {
		t.Errorf("its endpoint gave %v, and an unknown one %v", a, b)
	}
	if n := len(w.Entries(testserver.Start)); n != 1 {
		t.Errorf("%d servers were started", n)
	}
	if names := w.Connect(g.URL+"/vault", tokenOf("writer")).Tools(); !slices.Equal(names, []string{"lookup"}) {
		t.Errorf("includeTools left %v", names)
	}
}

func TestAnothersSessionCannotBeUsedEndedOrDetected(t *testing.T) {
	w := rig.New(t)
	owner := w.Connect(servePolicy(w, nil).URL, tokenOf("writer"))
	other := owner.At(owner.URL)
	tokenOf("reader")(other)
	try := func() string {
		return fmt.Sprint(other.Post(`{"jsonrpc":"2.0","id":1,"method":"ping"}`), other.Resume("feed.1.0"), other.Delete())
	}
	foreign := try()
	other.Header.Set("Mcp-Session-Id", "no-such-session")
	if unknown := try(); foreign != unknown || other.Delete().Status != http.StatusNotFound {
		t.Errorf("foreign: %s\nunknown: %s", foreign, unknown)
	}
	w.WantText(owner.Call("s__echo", rig.Object{"text": "mine"}), "mine")
}

func TestLimitsAreNamedAndHitOnlyTheirPrincipal(t *testing.T) {
	t.Run("sessionsPerPrincipal", func(t *testing.T) {
		w := rig.New(t)
		g := servePolicy(w, rig.Object{"limits": rig.Object{"sessionsPerPrincipal": 1, "sessions": 2}})
		first := w.Connect(g.URL, tokenOf("writer"))
		m := w.NewClient(g.URL, tokenOf("writer")).Request("initialize", rig.Object{"protocolVersion": rig.SessionRevision})
		if m.Status != http.StatusServiceUnavailable || !strings.Contains(m.Raw, "limits.sessionsPerPrincipal") {
			t.Errorf("got %v", m)
		}
		w.Connect(g.URL, tokenOf("reader"))
		first.Delete()
		w.Connect(g.URL, tokenOf("writer"))
	})
	t.Run("callsInFlight", func(t *testing.T) {
		w := rig.New(t)
		g := servePolicy(w, rig.Object{"limits": rig.Object{"callsInFlight": 1}})
		c := w.Connect(g.URL, tokenOf("writer"))
		id := "long"
		go c.RequestAs(t.Context(), id, "tools/call", rig.CallParams("s__effect", rig.Object{"key": "long", "ms": 60_000}))
		w.Await(testserver.Effect, "long")
		refused := c.Call("s__effect", rig.Object{"key": "second"})
		w.WantOutcome(refused, "not_sent")
		w.WantIn(refused.Text(), "limits.callsInFlight")
		w.WantText(w.Connect(g.URL, tokenOf("reader")).Call("s__echo", rig.Object{"text": "free"}), "free")
		c.Notify("notifications/cancelled", rig.Object{"requestId": id})
		w.Eventually("the place is free", func() bool { return c.Call("s__echo", rig.Object{"text": "free"}).Text() == "free" })
		w.WantRuns("second", 0)
	})
	t.Run("callsPerSecond", func(t *testing.T) {
		w := rig.New(t)
		c := w.Connect(servePolicy(w, rig.Object{"limits": rig.Object{"callsPerSecond": 1}}).URL, tokenOf("writer"))
		done := 0
		w.Eventually("a call is refused", func() bool {
			m := c.Call("s__effect", rig.Object{"key": "burst"})
			if m.Text() == "done burst" {
				done++
			}
			return m.Outcome() == "not_sent" && strings.Contains(m.Text(), "limits.callsPerSecond")
		})
		w.WantRuns("burst", done)
	})
}

func TestToolSearchFindsAndCallsUnderThePolicy(t *testing.T) {
	for era, speak := range rig.Eras {
		t.Run(era, func(t *testing.T) {
			w := rig.New(t)
			g := servePolicy(w, rig.Object{"toolSearch": true})
			c := w.Connect(g.URL, speak, tokenOf("reader"))
			if names := c.Tools(); !slices.Equal(names, []string{"search_tools", "call_tool"}) {
				t.Fatalf("listed %v", names)
			}
			found := c.Call("search_tools", rig.Object{"query": "lookup effect"})
			if best := found.Get("result", "structuredContent", "tools", 0); best.(rig.Object)["name"] != "s__lookup" ||
				best.(rig.Object)["inputSchema"] == nil || strings.Contains(found.Raw, "s__effect") || strings.Contains(found.Raw, "vault") {
				t.Errorf("found %v", found)
			}
			w.WantText(c.Call("call_tool", rig.Object{"name": "s__lookup", "arguments": rig.Object{"key": "ok"}}), "done ok")
			if m := c.Call("call_tool", rig.Object{"name": "s__effect", "arguments": rig.Object{"key": "denied"}}); m.Code() != -32602 {
				t.Errorf("a denied tool gave %v", m)
			}
			w.WantOutcome(c.Call("call_tool", rig.Object{"name": "s__lookup", "arguments": rig.Object{"key": "lost", "drop": true}}), "unknown")
			w.WantRuns("denied", 0)
			if names := w.Connect(g.URL+"/s", speak, tokenOf("reader")).Tools(); !slices.Contains(names, "echo") {
				t.Errorf("a server's own endpoint listed %v", names)
			}
		})
	}
}

func TestNothingOfTheProtocolsPassesAsAnExtension(t *testing.T) {
	w := rig.New(t)
	c := w.Connect(servePolicy(w, nil).URL+"/s", tokenOf("reader"))
	for _, method := range []string{"notifications/cancelled", "Tools/Call", "tasks/result", "holdfast/describe", "vendor/own"} {
		m := c.Request(method, rig.Object{"requestId": 3, "name": "effect"})
		if passed := w.Count(testserver.Received, method) > 0; passed != (method == "vendor/own") || m.Code() != -32601 {
			t.Errorf("%s: passed on: %t; answered %v", method, passed, m)
		}
	}
}

func TestAPatternOverAllServersOpensOnlyThoseWithSuchATool(t *testing.T) {
	w := rig.New(t)
	g := servePolicy(w, rig.Object{"principals": rig.Object{
		"reader": rig.Object{"token": "reader-0123456789abcdef0123456789abcdef", "allow": []string{"*__echo", "*mirror"}},
	}})
	for server, open := range map[string]bool{"s": true, "vault": false} {
		c := w.Connect(g.URL+"/"+server, tokenOf("reader"))
		for what, got := range map[string]bool{
			"tools":    slices.Contains(c.Tools(), "mirror"),
			"prompts":  strings.Contains(c.Request("prompts/list", nil).Raw, "greeting"),
			"prompt":   c.Request("prompts/get", rig.Object{"name": "greeting"}).Result != nil,
			"resource": c.Request("resources/read", rig.Object{"uri": "test://notes/today"}).Result != nil,
		} {
			if got != open {
				t.Errorf("%s of %s: got %t", what, server, got)
			}
		}
	}
}
