//go:build unix

package test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

func TestServePrintsATokenThatLastsUntilThereArePrincipals(t *testing.T) {
	w := rig.New(t)
	w.Configure(oneServer(w))
	g := w.Serve()
	var printed []string
	w.Eventually("the token", func() bool {
		printed = regexp.MustCompile(`Authorization: Bearer (\S+)`).FindStringSubmatch(w.Output())
		return printed != nil
	})
	g.Crash()
	w.WantIn(w.Fail("status", "--url", g.URL), "HOLDFAST_TOKEN")
	w.WantIn(w.Run("call", "s", "echo", `{"text": "hello"}`, "--url", g.URL, "--token", printed[1]), "hello")

	w.Env = append(w.Env, "HOLDFAST_URL="+g.URL, "HOLDFAST_TOKEN="+printed[1])
	w.Run("status")
	token := strings.TrimSpace(w.Run("token", "ci"))
	wantEcho(w, w.Connect(g.URL, rig.Bearer(token)), "s__echo")
	w.Fail("status")
	w.Run("add", "local", "--", "true") // tells the socket, whatever the variables say
	config, err := os.ReadFile(w.Path("config/holdfast/config.json"))
	if w.Must(err); strings.Contains(string(config), token) {
		t.Fatal("the config holds the token itself")
	}
}

func TestOnlyAdminsManageAndOthersSeeTheirOwn(t *testing.T) {
	w := rig.New(t)
	w.Configure(rig.Object{"mcpServers": rig.Object{
		"s":      w.Server(testserver.Script{}, rig.Object{"approve": []string{"effect"}}),
		"secret": w.Server(testserver.Script{}),
	}})
	g := w.Serve()
	login := func(name string, rights ...string) (flags []string) {
		return []string{"--url", g.Base, "--token", strings.TrimSpace(w.Run(append([]string{"token", name}, rights...)...))}
	}
	reader, writer, admin := login("reader", "--allow", "s__*"), login("writer"), login("operator", "--admin")
	answer := w.Connect(g.URL, rig.Bearer(writer[3])).Go("s__effect", rig.Object{"key": "pay"})
	ticket := awaitTicket(w)

	if status := statusOf(w, reader...); len(status.Servers) != 1 || status.Servers[0].Principal != "" || status.Gateway.PID != 0 {
		t.Fatalf("the reader sees %+v", status)
	}
	w.WantIn(w.Run(append([]string{"tools"}, reader...)...), "echo")
	w.WantIn(w.Run(append([]string{"approvals"}, reader...)...), "No call")
	w.WantIn(w.Run(append([]string{"approvals"}, writer...)...), ticket)
	w.Fail(append([]string{"approve", ticket}, writer...)...)
	for _, command := range [][]string{{"logs", "s"}, {"restart", "s"}, {"disable", "s"}, {"enable", "s"}, {"doctor"}, {"stop"}} {
		w.WantIn(w.Fail(append(command, reader...)...), "admin")
	}

	w.Run(append([]string{"approve", ticket}, admin...)...)
	w.WantText(<-answer, "done pay")
	w.WantIn(w.Run(append([]string{"doctor"}, admin...)...), "secret")
	w.Run(append([]string{"stop"}, admin...)...)
	if code := g.Wait(); code != 0 {
		t.Fatalf("serve exited with %d", code)
	}
}

func TestThePortGivesNoWayToRunAProgram(t *testing.T) {
	w := rig.New(t)
	g := w.Open(oneServer(w))
	post := func(path, origin string) int {
		request := httptest.NewRequest(http.MethodPost, g.Base+path, strings.NewReader("dir=/&command=true"))
		request.RequestURI = ""
		request.Header = http.Header{"Upgrade": {"holdfast-stream/1"}, "Origin": {origin}}
		response, err := http.DefaultClient.Do(request)
		w.Must(err)
		defer response.Body.Close()
		return response.StatusCode
	}
	if stream, check := post("/stream", g.Base), post("/check", g.Base); stream != 404 || check != 404 {
		t.Fatalf("the socket's own paths answer %d and %d on TCP", stream, check)
	}
	if status := post("/api/stop", "https://elsewhere.example"); status != 403 {
		t.Fatalf("another site's request got %d", status)
	}
}

func TestServeRefusesWhatItCannotDo(t *testing.T) {
	w := rig.New(t)
	for says, flags := range map[string][]string{
		"--no-auth":   {"--no-auth", "--listen", "0.0.0.0:0"},
		"HOST:PORT":   {"--listen", "7411"},
		"after --":    {"npx"},
		"tls-key":     {"--tls-cert", "cert.pem"},
		"absent.pem":  {"--listen", "127.0.0.1:0", "--tls-cert", "absent.pem", "--tls-key", "absent.pem"},
		"absent.json": {"--config", "absent.json"},
	} {
		w.WantIn(w.Fail(append([]string{"serve"}, flags...)...), says)
	}
}

func TestServeSpeaksTLS(t *testing.T) {
	w := rig.New(t)
	lender := httptest.NewUnstartedServer(nil) // of a certificate for loopback, and a client that trusts it
	lender.EnableHTTP2 = true
	lender.StartTLS()
	defer lender.Close()
	cert, key := asPEM(w, lender.TLS.Certificates[0])
	address := rig.FreeAddress()
	w.Background(w.Holdfast("serve", "--no-auth", "--listen", address, "--tls-cert", cert, "--tls-key", key))
	w.Eventually("the port", func() bool { return rig.Listening(address) })

	response, err := lender.Client().Get("https://" + address + "/api/status")
	w.Must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	w.Must(err)
	w.WantIn(response.Proto+string(body), "HTTP/2", "https://"+address)
}

func asPEM(w *rig.World, certificate tls.Certificate) (certFile, keyFile string) {
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	w.Must(err)
	write := func(name, kind string, data []byte) string {
		return w.Write(name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data})))
	}
	return write("cert.pem", "CERTIFICATE", certificate.Certificate[0]), write("key.pem", "PRIVATE KEY", key)
}

func TestASecondSignalEndsTheDrain(t *testing.T) {
	w := rig.New(t)
	config := oneServer(w)
	config["drainTimeout"] = "1h"
	g := w.Open(config)
	w.Connect(g.URL).Go("s__effect", rig.Object{"key": "long", "ms": 3_600_000})
	w.Await(testserver.Effect, "long")
	g.Signal(syscall.SIGTERM)
	w.Eventually("the drain", func() bool { return g.Status("/readyz") == http.StatusServiceUnavailable })
	g.Signal(os.Interrupt)
	if code := g.Wait(); code != 0 {
		t.Fatalf("exited with %d", code)
	}
	w.Eventually("the server to end", func() bool { return len(w.Living(testserver.Start)) == 0 })
}
