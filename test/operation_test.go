package test

import (
	"context"
	"strings"
	"testing"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

// parrot answers each form with its own message.
var parrot = client.Host{Ask: func(_ context.Context, question client.Question) (client.Answer, error) {
	params, err := wire.ParseObject(question.Params)
	return client.Answer{Result: client.Raw(`{"action":"accept","content":{"name":` + string(params.Get("message")) + `}}`)}, err
}}

func connectClient(w *rig.World, cfg client.Config) *client.Conn {
	w.Helper()
	cfg.Capabilities = client.Raw(`{"elicitation":{}}`)
	conn, err := client.Connect(w.Context(), cfg)
	w.Must(err)
	w.Cleanup(conn.Close)
	return conn
}

func TestOperationRoundsOnTheTypeScriptServer(t *testing.T) {
	w := rig.New(t)
	argv := w.Node("rounds-server.ts")
	for _, era := range []client.Era{client.SessionEra, client.StatelessEra} {
		conn := connectClient(w, client.Config{Command: argv[0], Args: argv[1:], Prefer: era, OnNotification: func(*client.Message) {}})
		result, err := conn.CallToolWith(t.Context(), "introduce", nil, parrot)
		w.Must(err)
		if conn.Server().Era != era || result.Text() != "first last" {
			t.Errorf("asked for the %v era; got %q in the %v era", era, result.Text(), conn.Server().Era)
		}
	}
}

func TestOperationFollowsATaskOfTheTypeScriptServer(t *testing.T) {
	w := rig.New(t)
	address := rig.FreeAddress()
	w.Background(w.Program(w.Node("tasks-server.ts", address)...))
	w.Eventually("the server listens", func() bool { return rig.Listening(address) })
	result, err := connectClient(w, client.Config{URL: "http://" + address + "/mcp"}).CallToolWith(t.Context(), "greet", nil, parrot)
	w.Must(err)
	if !strings.Contains(result.Text(), "Who?") {
		t.Errorf("the task ended with %q", result.Text())
	}
}

func TestOperationOnServerEverything(t *testing.T) {
	w := rig.New(t)
	argv := w.Peer("mcp-server-everything")
	result, err := connectClient(w, client.Config{Command: argv[0], Args: argv[1:]}).CallToolWith(t.Context(), "trigger-elicitation-request", nil, parrot)
	w.Must(err)
	if result.IsError || !strings.Contains(result.Text(), "accept") {
		t.Errorf("the answer did not arrive: %q", result.Text())
	}
}
