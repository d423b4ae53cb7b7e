package test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/holdfast-mcp/holdfast/internal/oauthtest"
	"github.com/holdfast-mcp/holdfast/internal/store/storetest"
	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

// protectedServer starts a test server behind OAuth, and returns its issuer and URL.
func protectedServer(w *rig.World) (*oauthtest.Issuer, string) {
	target, err := url.Parse(w.Remote(testserver.Script{Era: testserver.BothEras}).URL)
	w.Must(err)
	issuer := oauthtest.New(&httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL, r.Out.Host = target, "" },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	server := httptest.NewServer(issuer)
	w.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return issuer, server.URL + "/mcp"
}

// A returnTrip takes the end of a login back to the command that began it.
type returnTrip func(callbackURL string, stdin io.Writer) error

func byBrowser(callbackURL string, _ io.Writer) error {
	response, err := http.Get(callbackURL)
	if err == nil {
		err = response.Body.Close()
	}
	return err
}

func byPasting(callbackURL string, stdin io.Writer) error {
	_, err := fmt.Fprintf(stdin, "something else\n%s\n", callbackURL)
	return err
}

// logIn runs holdfast login for the server "s", and returns the callback URL.
func logIn(w *rig.World, back returnTrip, args ...string) string {
	w.Helper()
	cmd := w.Holdfast(append([]string{"login", "s", "--no-browser"}, args...)...)
	stdin, err := cmd.StdinPipe()
	w.Must(err)
	stderr, err := cmd.StderrPipe()
	w.Must(err)
	w.Must(cmd.Start())
	var said, callbackURL string
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		said += lines.Text() + "\n"
		if authURL := strings.TrimSpace(lines.Text()); strings.HasPrefix(authURL, "http") {
			callbackURL, err = oauthtest.Consent(http.DefaultTransport, authURL)
			w.Must(err)
			w.Must(back(callbackURL, stdin))
		}
	}
	if err := cmd.Wait(); err != nil {
		w.Fatalf("holdfast login: %v\n%s", err, said)
	}
	return callbackURL
}

func wantEffect(w *rig.World, c *rig.Client, key string) {
	w.Helper()
	if got := c.Call("s__effect", rig.Object{"key": key}); got.Text() != "done "+key {
		w.Fatalf("%s: got %v", key, got)
	}
	w.WantRuns(key, 1)
}

func wantLoginHint(w *rig.World, c *rig.Client) {
	w.Helper()
	if got := c.Call("s__effect", rig.Object{"key": "refused"}); got.Outcome() != "not_sent" || !strings.Contains(got.Text(), "holdfast login s") {
		w.Fatalf("got %v", got)
	}
	w.WantRuns("refused", 0)
}

func TestLoginBringsAServerBack(t *testing.T) {
	w := rig.New(t)
	issuer, address := protectedServer(w)
	g := w.Open(rig.Object{"mcpServers": rig.Object{"s": rig.Object{"url": address}}})
	c := w.Connect(g.URL)
	wantLoginHint(w, c)
	if status := w.Run("status", "--json"); !strings.Contains(status, "needs_login") {
		t.Errorf("status: %s", status)
	}

	logIn(w, byBrowser)
	wantEffect(w, c, "logged in")
	issuer.ForgetAccessTokens()
	wantEffect(w, c, "refreshed")
	g.Crash()
	wantEffect(w, c, "restarted")

	issuer.Demand("write")
	wantLoginHint(w, c)
	logIn(w, byPasting)
	wantEffect(w, c, "stepped up")

	w.Run("logout", "s")
	wantLoginHint(w, c)
	if seen := w.Output() + w.Run("status", "--json") + w.Run("logs", "s"); strings.Contains(seen, "secret-") || issuer.Count("/revoke") != 1 {
		t.Errorf("after %d revocations:\n%s", issuer.Count("/revoke"), seen)
	}
}

func TestLoginWithARegisteredClient(t *testing.T) {
	w := rig.New(t)
	issuer, address := protectedServer(w)
	_, digits, _ := net.SplitHostPort(rig.FreeAddress())
	port, _ := strconv.Atoi(digits)
	entry := func(settings rig.Object) rig.Object {
		settings["clientId"], settings["clientSecret"] = oauthtest.ClientID, oauthtest.ClientSecret
		return rig.Object{"url": address, "oauth": settings}
	}
	c := w.Connect(w.Open(rig.Object{"mcpServers": rig.Object{
		"s":       entry(rig.Object{"callbackPort": port}),
		"machine": entry(rig.Object{"grant": "client_credentials"}),
		"local":   w.Server(testserver.Script{}),
	}}).URL)
	if got := c.Call("machine__echo", rig.Object{"text": "no person"}); got.Text() != "no person" {
		t.Errorf("with client credentials: %v", got)
	}
	if callbackURL := logIn(w, byBrowser); !strings.HasPrefix(callbackURL, "http://localhost:"+digits+"/callback?") || issuer.Count("/register") > 0 {
		t.Errorf("the browser went to %s, after %d registrations", callbackURL, issuer.Count("/register"))
	}
	wantEffect(w, c, "logged in")
	for server, want := range map[string]string{"machine": "need no login", "local": "only a remote server", "absent": "no server called"} {
		if said := w.Fail("login", server, "--no-browser"); !strings.Contains(said, want) {
			t.Errorf("login %s: %s", server, said)
		}
	}
}

func TestLoginsArePerPrincipalAndOnEveryReplica(t *testing.T) {
	w := rig.New(t)
	issuer, address := protectedServer(w)
	w.Configure(rig.Object{
		"mcpServers": rig.Object{"s": rig.Object{"url": address}, "common": rig.Object{"url": address, "share": "all"}},
		"principals": rig.Object{
			"ci":       rig.Object{"token": "ci-token", "allow": []string{"*"}},
			"reader":   rig.Object{"token": "reader-token", "allow": []string{"*"}},
			"outsider": rig.Object{"token": "outsider-token", "allow": []string{"other__*"}},
		},
	})
	nats := storetest.StartNATS(t, 1)
	var urls []string
	for _, name := range []string{"first", "second"} {
		listen := rig.FreeAddress()
		cmd := w.Holdfast("serve", "--listen", listen, "--nats", nats.URL())
		cmd.Env = append(cmd.Env, "HOLDFAST_STATE_DIR="+w.Path(name))
		urls = append(urls, w.Start(cmd, listen).URL)
	}
	here, there := w.Connect(urls[0], rig.Stateless, rig.Bearer("ci-token")), w.Connect(urls[1], rig.Stateless, rig.Bearer("ci-token"))
	wantLoginHint(w, there)
	logIn(w, byPasting, "--url", urls[0], "--token", "ci-token")
	wantEffect(w, here, "here")
	w.Eventually("the other replica has the login", func() bool { return there.Call("s__echo", rig.Object{"text": "in"}).Text() == "in" })
	wantLoginHint(w, w.Connect(urls[0], rig.Bearer("reader-token")))

	issuer.ForgetAccessTokens()
	var calls []<-chan rig.Message
	for range 10 {
		calls = append(calls, here.Go("s__echo", rig.Object{"text": "in"}), there.Go("s__echo", rig.Object{"text": "in"}))
	}
	for _, call := range calls {
		if got := <-call; got.Text() != "in" {
			t.Errorf("got %v", got)
		}
	}
	if n := issuer.Count("refresh_token"); n != 1 {
		t.Errorf("%d refreshes, want 1", n)
	}

	w.Run("logout", "s", "--url", urls[0], "--token", "reader-token")
	wantEffect(w, here, "after another's logout")
	for args, want := range map[[2]string]string{{"common", "ci-token"}: "admin", {"s", "outsider-token"}: "no server called"} {
		if said := w.Fail("login", args[0], "--no-browser", "--url", urls[0], "--token", args[1]); !strings.Contains(said, want) {
			t.Errorf("login %s: %s", args[0], said)
		}
	}
}
