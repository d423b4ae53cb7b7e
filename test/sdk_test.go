package test

import (
	"context"
	"encoding/json/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/holdfast-mcp/holdfast/test/rig"
)

// sdkClient is an official SDK's client, connected once and never again.
type sdkClient struct {
	tools       func() []string
	call        func(tool string, arguments rig.Object) rig.Message
	sawProgress func() bool
}

var sdkClients = map[string]func(w *rig.World, url string) sdkClient{
	"go":                     goSDK(rig.SessionRevision),
	"go stateless":           goSDK(rig.StatelessRevision),
	"typescript 1":           typescriptSDK("1.x"),
	"typescript 2":           typescriptSDK("2.x"),
	"typescript 2 stateless": typescriptSDK("2.x-stateless"),
}

func typescriptSDK(version string) func(*rig.World, string) sdkClient {
	return func(w *rig.World, url string) sdkClient {
		c, _ := w.Spawn(w.Program(w.Node("client.ts", version, url)...))
		return sdkClient{
			tools:       c.Tools,
			call:        func(tool string, arguments rig.Object) rig.Message { return c.Call(tool, arguments) },
			sawProgress: func() bool { return len(c.Received("notifications/progress")) > 0 },
		}
	}
}

func goSDK(revision string) func(*rig.World, string) sdkClient {
	return func(w *rig.World, url string) sdkClient {
		var progressed atomic.Bool
		client := mcp.NewClient(&mcp.Implementation{Name: "go-sdk", Version: "1"}, &mcp.ClientOptions{
			ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { progressed.Store(true) },
			Capabilities:                &mcp.ClientCapabilities{}, // no roots, which would replace the file server's folder
		})
		session, err := client.Connect(w.Context(), &mcp.StreamableClientTransport{Endpoint: url}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
		w.Must(err)
		w.Cleanup(func() { session.Close() })
		if got := session.InitializeResult().ProtocolVersion; got != revision {
			w.Fatalf("the SDK settled on %s", got)
		}
		tools := func() (names []string) {
			for tool, err := range session.Tools(w.Context(), nil) {
				w.Must(err)
				names = append(names, tool.Name)
			}
			return names
		}
		call := func(tool string, arguments rig.Object) rig.Message {
			result, err := session.CallTool(w.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments, Meta: mcp.Meta{"progressToken": tool}})
			raw, _ := json.Marshal(rig.Object{"result": result})
			return rig.Message{Raw: string(raw), Err: err}
		}
		return sdkClient{tools, call, progressed.Load}
	}
}

// realServer is a server that keeps no ledger, behind a shell that notes its process id.
type realServer struct {
	w    *rig.World
	name string
	argv []string
}

func newRealServer(w *rig.World, name string, args ...string) realServer {
	return realServer{w, name, append([]string{"sh", "-c", `echo $$ >"$0"; exec "$@"`, w.Path(name)}, w.Peer(name, args...)...)}
}

func (s realServer) kill() {
	text, err := os.ReadFile(s.w.Path(s.name))
	s.w.Must(err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	s.w.Must(err)
	process, err := os.FindProcess(pid)
	s.w.Must(err)
	s.w.Must(process.Kill())
}

func TestOfficialClientsUseRealServersThroughAKill(t *testing.T) {
	for name, connect := range sdkClients {
		t.Run(name, func(t *testing.T) {
			w := rig.New(t)
			note := w.Path("note.txt")
			everything, files := newRealServer(w, "mcp-server-everything"), newRealServer(w, "mcp-server-filesystem", w.Dir)
			g := w.Open(rig.Object{"mcpServers": rig.Object{"demo": rig.Entry(everything.argv), "files": rig.Entry(files.argv)}})
			c := connect(w, g.URL)
			w.Eventually("both servers are listed", func() bool {
				tools := c.tools()
				return slices.Contains(tools, "demo__echo") && slices.Contains(tools, "files__write_file")
			})
			w.WantText(c.call("demo__echo", rig.Object{"message": "before"}), "Echo: before")
			w.WantIn(c.call("files__write_file", rig.Object{"path": note, "content": "kept"}).Text(), "Successfully")

			cut := make(chan rig.Message, 1)
			go func() {
				cut <- c.call("demo__trigger-long-running-operation", rig.Object{"duration": 600, "steps": 6000})
			}()
			w.Eventually("the call reports progress", c.sawProgress)
			files.kill()
			everything.kill()
			w.WantOutcome(<-cut, "unknown")

			w.WantText(c.call("demo__echo", rig.Object{"message": "after"}), "Echo: after")
			read := c.call("files__read_text_file", rig.Object{"path": note})
			if w.WantText(read, "kept"); read.Get("result", "structuredContent", "content") != "kept" {
				t.Errorf("no structured content in %v", read)
			}
		})
	}
}
