package test

import (
	"context"
	"testing"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

// everyPairing runs a test for each era of client, in front of each era of server on each of its transports.
func everyPairing(t *testing.T, test func(w *rig.World, connect func(...rig.Option) *rig.Client)) {
	t.Parallel()
	for clientName, clientEra := range rig.Eras {
		for serverName, serverEra := range map[string]testserver.Era{"session": testserver.SessionEra, "stateless": testserver.StatelessEra} {
			for transport, entry := range transports {
				if transport == "sse" && serverEra == testserver.StatelessEra {
					continue
				}
				t.Run(clientName+" client, "+serverName+" "+transport+" server", func(t *testing.T) {
					w := rig.New(t)
					g := w.OpenOne(entry(w, testserver.Script{Era: serverEra}))
					test(w, func(options ...rig.Option) *rig.Client { return w.Connect(g.URL, append(options, clientEra)...) })
				})
			}
		}
	}
}

// callAndAnswer calls a tool and, in the stateless era, answers its rounds of questions as the client would requests.
func callAndAnswer(c *rig.Client, tool string, arguments rig.Object) rig.Message {
	params := rig.CallParams(tool, arguments)
	for {
		m := c.Request("tools/call", params)
		if m.Get("result", "resultType") != "input_required" {
			return m
		}
		answers := rig.Object{}
		for key := range m.Get("result", "inputRequests").(rig.Object) {
			answers[key] = c.Answer(m)
		}
		params["inputResponses"], params["requestState"] = answers, m.Get("result", "requestState")
	}
}

func TestQuestionsAreAnsweredInEveryPairing(t *testing.T) {
	everyPairing(t, func(w *rig.World, connect func(...rig.Option) *rig.Client) {
		for _, q := range []struct {
			capability, method string
			answer             rig.Object
		}{
			{"elicitation", "elicitation/create", rig.Object{"action": "accept", "content": rig.Object{"name": "the reply"}}},
			{"sampling", "sampling/createMessage", rig.Object{"role": "assistant", "model": "m", "content": rig.Object{"type": "text", "text": "the reply"}}},
			{"roots", "roots/list", rig.Object{"roots": []rig.Object{{"uri": "file:///work", "name": "the reply"}}}},
		} {
			c := connect(rig.Answering(q.capability, q.answer))
			c.Listen()
			m := callAndAnswer(c, "ask", rig.Object{"key": q.method, "method": q.method})
			w.WantIn(m.String(), "the reply")
			w.WantRuns(q.method, 1)
		}
	})
}

func TestPromptsAndResourcesWorkInEveryPairing(t *testing.T) {
	everyPairing(t, func(w *rig.World, connect func(...rig.Option) *rig.Client) {
		c := connect()
		w.WantIn(c.Request("prompts/get", rig.Object{"name": "greeting"}).String(), `"text":"greeting"`)
		w.WantIn(c.Request("resources/read", rig.Object{"uri": "test://notes/today"}).String(), "the text of test://notes/today")
		w.WantIn(c.Request("completion/complete", rig.Object{
			"ref": rig.Object{"type": "ref/prompt", "name": "greeting"}, "argument": rig.Object{"name": "to", "value": "c"},
		}).String(), "completed")
		if m := c.Request("resources/read", rig.Object{"uri": "test://absent"}); c.Version == rig.StatelessRevision && m.Code() != -32602 || m.Error == nil {
			w.Errorf("a missing resource gave %v", m)
		}
	})
}

func TestNotificationsArriveInEveryPairing(t *testing.T) {
	everyPairing(t, func(w *rig.World, connect func(...rig.Option) *rig.Client) {
		c := connect()
		wantServing(w, c)
		c.Listen(testserver.ResourceURI)
		if c.Version == rig.SessionRevision {
			c.Request("logging/setLevel", rig.Object{"level": "info"})
		}
		// The server's own stream may open a little after the client's, so each cause is repeated until it is heard.
		for method, cause := range map[string]string{
			"notifications/resources/updated":  "touch",
			"notifications/tools/list_changed": "grow",
			"notifications/message":            "log",
			"notifications/progress":           "effect",
		} {
			meta, text := rig.Object{"progressToken": "token"}, "new"
			if c.Version == rig.StatelessRevision {
				meta["io.modelcontextprotocol/logLevel"] = "info"
			}
			w.Eventually(method+" arrives", func() bool {
				text += "r"
				c.Call(cause, rig.Object{"text": text}, meta)
				return len(c.Received(method)) > 0
			})
		}
	})
}

func TestACancelReachesTheServerInEveryPairing(t *testing.T) {
	everyPairing(t, func(w *rig.World, connect func(...rig.Option) *rig.Client) {
		c := connect()
		ctx, hangUp := context.WithCancel(w.Context())
		defer hangUp()
		go c.RequestAs(ctx, "call", "tools/call", rig.CallParams("effect", rig.Object{"key": "long", "ms": endless}))
		w.Await(testserver.Effect, "long")
		if c.Version == rig.StatelessRevision {
			hangUp()
		} else {
			c.Notify("notifications/cancelled", rig.Object{"requestId": "call"})
		}
		w.Await(testserver.Cancelled, "long")
	})
}

func TestAnOlderServersEraIsFoundOutOnceHoweverItReacts(t *testing.T) {
	for name, reaction := range map[string]testserver.Reaction{
		"an error": testserver.AnswerWithError, "silence": testserver.StaySilent,
		"an exit": testserver.Exit, "no initialize after it": testserver.RefuseInitialize,
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.New(t)
			c := w.Connect(w.Front(testserver.Script{OnDiscover: reaction, NoPing: true}).URL, rig.Stateless)
			wantServing(w, c)
			w.KillServers()
			wantServing(w, c)
			if probes := w.Count(testserver.Received, "server/discover"); probes > 1 {
				t.Errorf("the server was probed %d times", probes)
			}
		})
	}
}

func TestRoundsWorkThroughTwoGateways(t *testing.T) {
	w := rig.New(t)
	near := w.OpenOne(rig.Object{"url": w.Front(testserver.Script{}).URL})
	c := w.Connect(near.URL, rig.Stateless, rig.Answering("elicitation", rig.Object{"action": "decline"}))
	// The first calls may be too slow for a round to pass through.
	for _, key := range []string{"first", "second", "third"} {
		w.WantIn(callAndAnswer(c, "ask", rig.Object{"key": key}).Text(), "decline")
		w.WantRuns(key, 1)
	}
}
