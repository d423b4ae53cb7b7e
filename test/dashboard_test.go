package test

import (
	"bufio"
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

const (
	operatorToken = "operator-0123456789abcdef0123456789abcdef"
	callerToken   = "caller-0123456789abcdef0123456789abcdef"
)

// serveOperated serves the server "s", whose lookup needs approval, to an operator who is an admin and a caller who is not.
func serveOperated(w *rig.World, more rig.Object) *rig.Gateway {
	config := rig.Object{
		"mcpServers": rig.Object{"s": w.Server(testserver.Script{}, rig.Object{"approve": []string{"lookup"}})},
		"principals": rig.Object{
			"operator": rig.Object{"token": operatorToken, "allow": []string{"*"}, "admin": true},
			"caller":   rig.Object{"token": callerToken, "allow": []string{"*"}},
		},
	}
	maps.Copy(config, more)
	w.Configure(config)
	return w.Serve()
}

// dashboardLink runs holdfast ui.
func dashboardLink(w *rig.World, args ...string) string {
	w.Helper()
	cmd := w.Holdfast(append([]string{"ui"}, args...)...)
	stdout, err := cmd.StdoutPipe()
	w.Must(err)
	w.Background(cmd)
	link, err := bufio.NewReader(stdout).ReadString('\n')
	w.Must(err)
	return strings.TrimSpace(link)
}

func TestDashboardRefusesAForeignHost(t *testing.T) {
	w := rig.New(t)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, serveOperated(w, nil).Base+"/ui/", nil)
	w.Must(err)
	for host, want := range map[string]int{"localhost": http.StatusOK, "elsewhere.example": http.StatusForbidden} {
		request.Host = host
		response, err := http.DefaultClient.Do(request)
		w.Must(err)
		w.Must(response.Body.Close())
		if response.StatusCode != want {
			t.Errorf("%s got %d, want %d", host, response.StatusCode, want)
		}
	}
}

func TestDashboardShowsADeathAndWhatItTook(t *testing.T) {
	w := rig.New(t)
	b := w.Browser()
	w.Configure(rig.Object{"mcpServers": rig.Object{"s": w.Server(testserver.Script{FailWhile: w.Path("broken")})}})
	c, _ := w.Spawn(w.Holdfast("stdio")) // its daemon has no port
	c.Initialize()
	answer := c.Go("s__effect", rig.Object{"key": "pay", "ms": 600_000})
	w.Await(testserver.Effect, "pay")
	link := dashboardLink(w)
	b.Open(link)
	b.Await("text=Nothing has failed")

	w.Write("broken", "")
	w.KillServers()
	w.WantOutcome(<-answer, "unknown")
	b.Await(".trouble:has(h3 .warn, h3 .bad) pre:has-text('" + testserver.StartFailure + "')")
	b.Click("text=1 call may have run")
	b.Await("tr:has-text('effect'):has-text('killed') >> text=unknown")

	b.Click("tbody a:visible")
	b.Await(".log >> text=" + testserver.StartFailure)
	w.Must(os.Remove(w.Path("broken")))
	w.Eventually("the server is back", func() bool { return c.Call("s__echo", rig.Object{"text": "back"}).Text() == "back" })
	b.Await("h1 >> text=ready")
	b.Click("role=button[name='Disable']")
	b.Await("h1 >> text=disabled")
	w.Eventually("the server stops", func() bool { return len(w.Living(testserver.Start)) == 0 })
	b.Click("role=button[name='Enable']")
	b.Click("role=button[name='Restart']")
	b.Await("text=s is restarted")
	w.WantRuns("pay", 1)

	c.CloseStdin()
	w.Run("stop")
	b.Await("text=may be out of date")
	b.NewProfile()
	b.Open(link)
	b.Await("text=This link no longer works")
}

func TestDashboardDecidesHeldCalls(t *testing.T) {
	w := rig.New(t)
	b := w.Browser()
	g := serveOperated(w, nil)
	c := w.Connect(g.URL, rig.Bearer(callerToken))
	b.Open(g.Base + "/ui/#approvals")
	b.Fill("role=textbox[name='Token']", operatorToken)
	b.Press("Enter")
	b.Await("text=Nothing to decide")

	rejected := c.Go("s__lookup", rig.Object{"key": "first"})
	b.Fill("role=textbox[name='Reason']", "not today")
	approved := c.Go("s__lookup", jsontext.Value(`{"key":"second","amount":12345678901234567891}`))
	b.Await("pre:has-text('12345678901234567891')")
	// The page has been drawn again since the typing, and has kept the text and the focus.
	b.Press("Tab")
	b.Press("Enter")
	w.WantIn((<-rejected).Text(), "not today")

	b.Await(".held >> text=rejected")
	b.Click("role=button[name='Approve']")
	w.WantText(<-approved, "done second")
	w.WantRuns("first", 0)
	w.WantRuns("second", 1)
}

func TestDashboardActsAsTheTokensPrincipal(t *testing.T) {
	w := rig.New(t)
	b := w.Browser()
	g := serveOperated(w, rig.Object{"taskAfter": "10ms"})
	w.Connect(g.URL, rig.Bearer(operatorToken)).Call("s__mirror", nil)
	c := w.Connect(g.URL, rig.Bearer(callerToken))
	c.Call("s__inspect", nil)
	c.Go("s__lookup", rig.Object{"key": "held"})
	w.Connect(g.URL, rig.Bearer(callerToken), rig.Tasked).Call("s__effect", rig.Object{"key": "long", "ms": 600_000})
	w.Await(testserver.Effect, "long")

	b.Open(dashboardLink(w, "--url", g.URL, "--token", callerToken))
	b.Click("nav >> text=Calls")
	b.Await("td >> text=inspect")
	b.Click("tr:has-text('inspect') a:visible")
	b.Await("text=Latest calls")
	for _, hidden := range []string{"mirror", "operator", "Disable", "Log"} {
		if strings.Contains(b.Text(), hidden) {
			t.Errorf("a caller sees %q in:\n%s", hidden, b.Text())
		}
	}
	b.Click("nav >> text=Approvals")
	b.Await("text=An admin decides this call")
	b.Click("nav >> text=Tasks")
	b.Click("role=button[name='Cancel']")
	w.Await(testserver.Cancelled, "long")
	if stored := b.Evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie])"); strings.Contains(stored, callerToken) {
		t.Error("the token has reached the browser")
	}
}

func TestDashboardKeepsForeignTextAsTextAtPhoneWidth(t *testing.T) {
	w := rig.New(t)
	b := w.Browser()
	const markup = "<img src=x onerror=alert(1)><i>it</i>"
	text := markup + "\x1b[2J\u202e" + strings.Repeat("long", 100)
	g := w.OpenOne(w.Server(testserver.Script{ExtraTools: []string{markup}}, rig.Object{"approve": []string{"lookup"}}))
	c := w.Connect(g.URL)
	w.WantText(c.Call(markup, nil), markup)
	c.Call("log", rig.Object{"text": text})
	c.Call("effect", rig.Object{"key": "lost", "drop": true})
	c.Go("lookup", rig.Object{"key": text})

	b.Resize(360, 700)
	for view, shown := range map[string]string{
		"":               ".trouble",
		"servers":        "tbody",
		"calls":          "td code:has-text('" + markup + "')",
		"approvals":      "pre:has-text('" + markup + "'):has-text('u{202e}')",
		"server?name=s":  ".log:has-text('" + markup + "')",
		"server?name=<i": "h1:has-text('<i')",
	} {
		b.Open(g.Base + "/ui/#" + view)
		b.Await(shown)
		if b.Evaluate("document.querySelector('main img, main i')") != "" || strings.ContainsAny(b.Text(), "\x1b\u202e") {
			t.Errorf("#%s took text for something else: %q", view, b.Text())
		}
		if b.Evaluate("document.documentElement.scrollWidth > innerWidth") != "false" {
			t.Errorf("#%s is wider than a phone", view)
		}
	}
}

func TestAnotherPortsPageCannotUseTheDashboard(t *testing.T) {
	w := rig.New(t)
	b := w.Browser()
	g := w.OpenOne(w.Server(testserver.Script{})) // with no token to protect it
	link := dashboardLink(w)
	b.Open(link)
	b.Await("text=Nothing has failed")
	portal, _, _ := strings.Cut(link, "/ui/")

	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html><p>") }))
	defer neighbour.Close()
	b.Open(neighbour.URL)
	for _, base := range []string{g.Base, portal} {
		if read := b.Evaluate(`fetch("` + base + `/api/status", {credentials: "include"}).then(r => r.text(), () => "")`); read != "" {
			t.Errorf("it read %s", read)
		}
		b.Evaluate(`fetch("` + base + `/api/servers/s/disable", {method: "POST", mode: "no-cors", credentials: "include"}).catch(() => {})`)
	}
	w.WantText(w.Connect(g.URL).Call("echo", rig.Object{"text": "still on"}), "still on")
}
