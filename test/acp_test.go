//go:build unix

package test

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/coder/acp-go-sdk"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

// An editor is the ACP SDK's client side, with holdfast between it and the SDK's agent side.
type editor struct {
	acp.Client // the methods that the agent never calls

	w     *rig.World
	agent *acp.ClientSideConnection

	mu       sync.Mutex // guards the rest
	said     string
	statuses []serverStatus
}

type serverStatus struct {
	Session acp.SessionId `json:"sessionId"`
	Server  string        `json:"server"`
	State   string        `json:"state"`
}

func openEditor(w *rig.World) *editor {
	cmd := w.Holdfast("acp", "--", testserver.Tool(w.T, "acp-agent"))
	stdin, err := cmd.StdinPipe()
	w.Must(err)
	stdout, err := cmd.StdoutPipe()
	w.Must(err)
	w.Background(cmd)
	e := &editor{w: w}
	e.agent = acp.NewClientSideConnection(e, stdin, stdout)
	hello, err := e.agent.Initialize(w.Context(), acp.InitializeRequest{ProtocolVersion: acp.ProtocolVersionNumber})
	w.Must(err)
	if capabilities := hello.AgentCapabilities; !capabilities.LoadSession || capabilities.Meta["holdfast"] == nil {
		w.Fatalf("the capabilities are %+v", capabilities)
	}
	return e
}

func (e *editor) SessionUpdate(_ context.Context, n acp.SessionNotification) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.said = n.Update.AgentMessageChunk.Content.Text.Text
	return nil
}

func (e *editor) HandleExtensionMethod(_ context.Context, method string, params jsontext.Value) (any, error) {
	var status serverStatus
	if err := json.Unmarshal(params, &status); err != nil || method != "_holdfast/server_status" {
		return nil, acp.NewMethodNotFound(method)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.statuses = append(e.statuses, status)
	return struct{}{}, nil
}

var _ acp.ExtensionMethodHandler = (*editor)(nil)

func (e *editor) open(dir string, servers ...acp.McpServer) acp.SessionId {
	e.w.Helper()
	opened, err := e.agent.NewSession(e.w.Context(), acp.NewSessionRequest{Cwd: dir, McpServers: servers})
	e.w.Must(err)
	return opened.SessionId
}

func (e *editor) close(id acp.SessionId) {
	e.w.Helper()
	_, err := e.agent.CloseSession(e.w.Context(), acp.CloseSessionRequest{SessionId: id})
	e.w.Must(err)
}

// prompt returns the last that the agent has said.
func (e *editor) prompt(id acp.SessionId, text string) string {
	e.w.Helper()
	_, err := e.agent.Prompt(e.w.Context(), acp.PromptRequest{SessionId: id, Prompt: []acp.ContentBlock{acp.TextBlock(text)}})
	e.w.Must(err)
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.said
}

func (e *editor) wantEcho(id acp.SessionId, server, text string) {
	e.w.Helper()
	if said := e.prompt(id, server+` echo {"text":"`+text+`"}`); said != text {
		e.w.Fatalf("want %q, got %q", text, said)
	}
}

func (e *editor) heard() []serverStatus {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.statuses)
}

func (e *editor) await(want serverStatus, times int) {
	e.w.Helper()
	e.w.Eventually("the editor heard that "+want.Server+" is "+want.State, func() bool {
		return len(slices.DeleteFunc(e.heard(), func(s serverStatus) bool { return s != want })) >= times
	})
}

func stdioEntry(name string, argv []string, env ...acp.EnvVariable) acp.McpServer {
	return acp.McpServer{Stdio: &acp.McpServerStdio{Name: name, Command: argv[0], Args: argv[1:], Env: env}}
}

func TestEachWayToOpenAnACPSessionGivesServersItsFolderAndEnvironment(t *testing.T) {
	w := laptop(t)
	e := openEditor(w)
	servers := []acp.McpServer{stdioEntry("files", w.Command(testserver.Script{}), acp.EnvVariable{Name: "KEY", Value: "${secret}"})}
	folder := func(name string) string { return filepath.Dir(w.Write(name+"/file", "")) }

	_, err := e.agent.LoadSession(w.Context(), acp.LoadSessionRequest{SessionId: "loaded", Cwd: folder("loaded"), McpServers: servers})
	w.Must(err)
	_, err = e.agent.ResumeSession(w.Context(), acp.ResumeSessionRequest{SessionId: "resumed", Cwd: folder("resumed"), McpServers: servers})
	w.Must(err)
	for name, id := range map[string]acp.SessionId{"new": e.open(folder("new"), servers...), "loaded": "loaded", "resumed": "resumed"} {
		if said := e.prompt(id, `files where {"key":"KEY"}`); said != w.Path(name)+" ${secret}" {
			t.Errorf("the %s session's server said %q", name, said)
		}
		e.await(serverStatus{id, "files", "ready"}, 1)
	}
}

func TestAPromptRecoversItsSessionsServersAndOnlyThatSessionHears(t *testing.T) {
	w := laptop(t)
	e := openEditor(w)
	others := testserver.NewLedger(t)
	mine, theirs := e.open(w.Dir, stdioEntry("files", w.Command(testserver.Script{}))), e.open(w.Dir, stdioEntry("files", others.Command(testserver.Script{})))
	e.wantEcho(mine, "files", "mine")
	e.wantEcho(theirs, "files", "theirs")

	w.KillServers()
	e.await(serverStatus{mine, "files", "restarting"}, 1)
	e.prompt(mine, "call nothing")
	if len(w.Living(testserver.Start)) != 1 {
		t.Error("the prompt did not wait for its server")
	}
	e.await(serverStatus{mine, "files", "ready"}, 2)
	if slices.Contains(e.heard(), serverStatus{theirs, "files", "restarting"}) {
		t.Errorf("another session heard of it: %v", e.heard())
	}
}

func TestClosingAnACPSessionStopsTheServersThatOnlyItUses(t *testing.T) {
	w := laptop(t)
	e := openEditor(w)
	private := testserver.NewLedger(t)
	shared := stdioEntry("shared", w.Command(testserver.Script{}))
	first, second := e.open(w.Dir, shared, stdioEntry("private", private.Command(testserver.Script{}))), e.open(w.Dir, shared)
	e.wantEcho(first, "shared", "one")
	e.wantEcho(first, "private", "two")
	e.wantEcho(second, "shared", "three")

	e.close(first)
	w.Eventually("the private server stopped", func() bool { return len(private.Living(testserver.Start)) == 0 })
	e.wantEcho(second, "shared", "four")
	if starts := w.Count(testserver.Start, ""); starts != 1 {
		t.Errorf("the shared server started %d times", starts)
	}
	e.close(second)
	wantNothingLeft(w)
}

func TestAnACPSessionOutlivesTheDaemon(t *testing.T) {
	w := laptop(t)
	e := openEditor(w)
	id := e.open(w.Dir, stdioEntry("files", w.Command(testserver.Script{})))
	e.wantEcho(id, "files", "before")
	e.await(serverStatus{id, "files", "ready"}, 1)

	w.Must(syscall.Kill(statusOf(w).Gateway.PID, syscall.SIGKILL))
	wantNothingLeft(w)
	e.wantEcho(id, "files", "after")
	e.await(serverStatus{id, "files", "ready"}, 2)
}

func TestAnEditorsRemoteServerGoesThroughTheShim(t *testing.T) {
	w := laptop(t)
	e := openEditor(w)
	remote := w.Remote(testserver.Script{Token: "${secret}"})
	id := e.open(w.Dir, acp.McpServer{Http: &acp.McpServerHttpInline{
		Type: "http", Name: "tracker", Url: remote.URL, Headers: []acp.HttpHeader{{Name: "Authorization", Value: "Bearer ${secret}"}},
	}})
	e.wantEcho(id, "tracker", "hello")
	e.await(serverStatus{id, "tracker", "ready"}, 1)
	if status := w.Run("status", "--json"); strings.Contains(status, "secret") {
		t.Errorf("status shows the header:\n%s", status)
	}
}

func TestLoginReachesAnEditorsRemoteServerUnderItsSettings(t *testing.T) {
	w := laptop(t)
	w.Configure(rig.Object{"mcpServers": rig.Object{"s": rig.Object{"excludeTools": []string{"effect"}}}})
	_, address := protectedServer(w)
	e := openEditor(w)
	id := e.open(w.Dir, acp.McpServer{Http: &acp.McpServerHttpInline{Type: "http", Name: "s", Url: address}})
	e.prompt(id, "call nothing")
	e.await(serverStatus{id, "s", "needs_login"}, 1)

	logIn(w, byBrowser)
	e.wantEcho(id, "s", "hello")
	if tools := w.Run("tools", "s"); !strings.Contains(tools, "echo") || strings.Contains(tools, "\neffect") {
		t.Errorf("the tools are:\n%s", tools)
	}
}

func TestCancellingAPromptReachesItsServer(t *testing.T) {
	w := laptop(t)
	e := openEditor(w)
	id := e.open(w.Dir, stdioEntry("files", w.Command(testserver.Script{})))
	stopped := make(chan acp.StopReason, 1)
	go func() {
		turn, _ := e.agent.Prompt(w.Context(), acp.PromptRequest{SessionId: id, Prompt: []acp.ContentBlock{acp.TextBlock(`files effect {"key":"long","ms":600000}`)}})
		stopped <- turn.StopReason
	}()
	w.Await(testserver.Effect, "long")
	w.Must(e.agent.Cancel(w.Context(), acp.CancelNotification{SessionId: id}))
	w.Await(testserver.Cancelled, "long")
	if reason := <-stopped; reason != acp.StopReasonCancelled {
		t.Errorf("the turn ended as %q", reason)
	}
}

func TestTheAgentsProcessesEndWithTheEditor(t *testing.T) {
	for name, end := range map[string]func(*rig.Client, *rig.Process){
		"it leaves":     func(c *rig.Client, _ *rig.Process) { c.CloseStdin() },
		"it terminates": func(_ *rig.Client, p *rig.Process) { p.Signal(syscall.SIGTERM) },
		"it kills":      func(_ *rig.Client, p *rig.Process) { p.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.New(t)
			c, proxy := w.Spawn(w.Holdfast(append([]string{"acp", "--"}, w.Command(testserver.Script{Stubborn: true})...)...))
			w.Await(testserver.Child, "")
			c.Request("ping", nil) // the proxy is relaying, so it is past starting the agent
			end(c, proxy)
			proxy.Wait()
			wantNothingLeft(w)
		})
	}
}

func TestAnAgentThatFailsIsHeardOutAndReported(t *testing.T) {
	w := rig.New(t)
	cmd := w.Holdfast("acp", "--", "sh", "-c", `echo '{"last":"words"}'; echo 'no key' >&2; exit 3`)
	stdin, open, err := os.Pipe()
	w.Must(err)
	defer stdin.Close()
	defer open.Close()
	cmd.Stdin = stdin
	stdout, stderr := wantExit(w, 1, cmd)
	w.WantIn(stdout, `{"last":"words"}`)
	w.WantIn(stderr, "no key", "exit status 3")

	w.WantIn(w.Fail("acp", "--", "no-such-agent"), "no-such-agent")
	wantExit(w, 2, w.Holdfast("acp", "agent"))
}
