package cluster

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

func inBothEras(t *testing.T, check func(*testing.T, *world)) {
	t.Parallel()
	for name, era := range map[string]testserver.Era{"session": testserver.SessionEra, "stateless": testserver.StatelessEra} {
		t.Run(name, func(t *testing.T) { check(t, newWorld(t, testserver.Script{Era: era})) })
	}
}

func TestForwardedCallsAreFaithful(t *testing.T) {
	inBothEras(t, func(t *testing.T, w *world) {
		home, guest := w.pair()
		for tool, arguments := range map[string]string{
			"mirror": `{"big":123456789012345678901234567890,"half":"\ud83d","long":"` + strings.Repeat("x", 3<<20) + `"}`,
			"refuse": `{"key":"no"}`,
		} {
			if here, there := home.anyone().call(tool, arguments), guest.anyone().call(tool, arguments); here != there {
				t.Errorf("%s gave %.200s at home and %.200s away", tool, here, there)
			}
		}
		if seen := guest.anyone().call("inspect", `{}`); strings.Contains(seen, wire.MetaOwner) {
			t.Errorf("the server was sent %s", seen)
		}

		var progress []string
		c := guest.anyone()
		w.want(c.finish(c.start("effect", `{"key":"slow","ms":30,"steps":3}`), func(e client.Event) {
			progress = append(progress, e.Notification.Body.Text(wire.MetaProgressToken)+string(e.Notification.Body.Get("progress")))
		}), "done slow")
		w.want(fmt.Sprint(progress), "[mine1 mine2 mine3]")
	})
}

func TestQuestionsReachOnlyTheirOwnClient(t *testing.T) {
	inBothEras(t, func(t *testing.T, w *world) {
		home, guest := w.pair()
		ask := func(r *replica, name string) {
			c := r.caller(name, pool.ViewOptions{})
			call := c.start("ask", `{"key":"`+name+`","ms":20}`)
			w.want(c.finish(call, func(e client.Event) {
				for key, question := range e.Challenge.Questions {
					w.want(string(question.Params), name)
					if err := call.Answer(client.Answers{key: {Result: wire.Raw(`{"action":"accept","content":{"from":"` + name + `"}}`)}}); err != nil {
						t.Error(err)
					}
				}
			}), name)
		}
		ask(guest, "alone") // from which the home learns that the tool asks
		var callers sync.WaitGroup
		for i, r := range []*replica{guest, home, guest, guest} {
			callers.Go(func() { ask(r, fmt.Sprint("client", i)) })
		}
		callers.Wait()
	})
}

func TestNotificationsAndCancelsCrossReplicas(t *testing.T) {
	inBothEras(t, func(t *testing.T, w *world) {
		home, guest := w.pair()
		var heard sync.Map
		c := guest.caller("listener", pool.ViewOptions{Notify: func(_ string, m *client.Message) { heard.Store(m.Method, true) }})
		hears := func(method string) {
			testserver.Eventually(t, method, func() bool { _, ok := heard.Load(method); return ok })
		}
		if _, err := c.Catalog(t.Context(), serverName); err != nil {
			t.Fatal(err)
		}
		if err := c.Subscribe(t.Context(), serverName, testserver.ResourceURI); err != nil {
			t.Fatal(err)
		}
		home.anyone().call("touch", `{}`)
		hears(wire.ResourceUpdated)
		home.anyone().call("grow", `{"text":"new"}`)
		hears(wire.ToolsChanged)

		call := c.start("effect", `{"key":"doomed","ms":600000}`)
		w.Await(testserver.Effect, "doomed")
		call.Cancel("no longer needed")
		w.Await(testserver.Cancelled, "doomed")
	})
}

func TestOutcomesComeBackAndOnlyTheOwnerRepeats(t *testing.T) {
	w := newWorld(t, testserver.Script{})
	w.server.Idempotent = []string{"lookup"}
	_, guest := w.pair()
	w.want(guest.anyone().call("effect", `{"key":"pay","drop":true}`), "unknown")
	w.WantRuns("pay", 1)
	w.want(guest.anyone().call("lookup", `{"key":"read","drop":true}`), "unknown")
	w.WantRuns("read", 3)
}
