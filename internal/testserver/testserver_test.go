package testserver_test

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
)

// The official SDK is the judge of whether the server is fit to judge holdfast.
func TestTheOfficialSDKAcceptsEveryEraAndTransport(t *testing.T) {
	transports := map[string]func(*testserver.Ledger, testserver.Script) mcp.Transport{
		"stdio": func(l *testserver.Ledger, s testserver.Script) mcp.Transport {
			argv := l.Command(s)
			return &mcp.CommandTransport{Command: exec.Command(argv[0], argv[1:]...)}
		},
		"http": func(l *testserver.Ledger, s testserver.Script) mcp.Transport {
			return &mcp.StreamableClientTransport{Endpoint: l.Serve(s).URL}
		},
		"sse": func(l *testserver.Ledger, s testserver.Script) mcp.Transport {
			return &mcp.SSEClientTransport{Endpoint: l.Serve(s).SSEURL}
		},
	}
	for _, c := range []struct {
		transport, revision string
		script              testserver.Script
	}{
		{"stdio", "2025-11-25", testserver.Script{PageSize: 4}},
		{"stdio", "2026-07-28", testserver.Script{Era: testserver.StatelessEra}},
		{"http", "2025-11-25", testserver.Script{PlainAnswers: true}},
		{"http", "2026-07-28", testserver.Script{Era: testserver.BothEras}},
		{"sse", "2025-11-25", testserver.Script{}},
	} {
		t.Run(c.transport+" "+c.revision, func(t *testing.T) {
			ledger := testserver.NewLedger(t)
			client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
				ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "to " + r.Params.Message}}, nil
				},
			})
			session, err := client.Connect(t.Context(), transports[c.transport](ledger, c.script), nil)
			if err != nil {
				t.Fatal(err)
			}
			defer session.Close()
			if got := session.InitializeResult().ProtocolVersion; got != c.revision {
				t.Errorf("it speaks %s", got)
			}
			for _, err := range session.Tools(t.Context(), nil) {
				if err != nil {
					t.Fatal(err)
				}
			}
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "ask", Arguments: map[string]any{"key": "who"}})
			if err != nil {
				t.Fatal(err)
			}
			if text := result.Content[0].(*mcp.TextContent).Text; !strings.Contains(text, "to who") {
				t.Errorf("it heard %s", text)
			}
			ledger.WantRuns("who", 1)
		})
	}
}
