package test

import (
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

func TestBadRequestsAreRefusedByNameAndNoOtherClientNotices(t *testing.T) {
	w := rig.New(t)
	g := w.Open(rig.Object{"limits": rig.Object{"messageBytes": 100_000}, "mcpServers": rig.Object{"s": w.Server(testserver.Script{})}})
	bystander, c := w.Connect(g.URL+"/s"), w.Connect(g.URL+"/s")
	running := bystander.Go("effect", rig.Object{"key": "bystander", "ms": 1000})
	w.Await(testserver.Effect, "bystander")

	call := func(params string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{` + params + `}}`
	}
	const effect = `"name":"effect","arguments":{"key":"bad"}`
	for _, bad := range []struct {
		name, body   string
		status, code int
		says         string
	}{
		{"nothing", ``, 400, -32700, "EOF"},
		{"cut short", call(effect)[:50], 400, -32700, "byte 50"},
		{"text after the message", call(effect) + "x", 400, -32700, "JSON"},
		{"not an object", `7`, 400, -32600, ""},
		{"no method", `{"jsonrpc":"2.0","id":1}`, 400, -32600, ""},
		{"a duplicate name", call(`"name":"echo",` + effect), 400, -32600, "duplicate"},
		{"a duplicate in disguise", call(`"n\u0061me":"echo",` + effect), 400, -32600, "duplicate"},
		{"a progress token of the wrong type", call(effect + `,"_meta":{"progressToken":{}}`), 400, -32602, "progressToken"},
		{"too large", call(effect + `,"x":"` + strings.Repeat("x", 100_000) + `"`), 413, -31003, "messageBytes"},
		{"too deep", call(effect + `,"x":` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000)), 400, -32700, ""},
		{"an unknown tool", call(`"name":"absent"`), 200, -32602, "absent"},
		{"an unknown method", `{"jsonrpc":"2.0","id":1,"method":"vendor/absent"}`, 200, -32601, "method"},
	} {
		if m := c.Post(bad.body); m.Status != bad.status || m.Code() != bad.code || !strings.Contains(m.Raw, bad.says) {
			t.Errorf("%s: want HTTP %d, code %d and the word %q, got %v", bad.name, bad.status, bad.code, bad.says, m)
		}
	}
	for _, bad := range []struct {
		header, value string
		status        int
	}{
		{"Origin", "https://elsewhere.example", http.StatusForbidden},
		{"Host", "elsewhere.example", http.StatusForbidden},
		{"Content-Type", "text/plain", http.StatusUnsupportedMediaType},
		{"Mcp-Session-Id", "forged", http.StatusNotFound},
		{"Mcp-Protocol-Version", "1999-01-01", http.StatusBadRequest},
	} {
		changed := c.At(c.URL)
		changed.Header.Set(bad.header, bad.value)
		if m := changed.Post(call(effect)); m.Status != bad.status {
			t.Errorf("%s: %s: want HTTP %d, got %v", bad.header, bad.value, bad.status, m)
		}
	}

	w.WantRuns("bad", 0)
	w.WantText(<-running, "done bystander")
	wantServing(w, c)
}

func TestAnOversizedAnswerEndsOnlyItsOwnCall(t *testing.T) {
	w := rig.New(t)
	g := w.Open(rig.Object{"limits": rig.Object{"messageBytes": 100_000}, "mcpServers": rig.Object{"s": w.Server(testserver.Script{})}})
	running := w.Connect(g.URL+"/s").Go("effect", rig.Object{"key": "bystander", "ms": 1000})
	w.Await(testserver.Effect, "bystander")
	m := w.Connect(g.URL+"/s").Call("large", rig.Object{"bytes": 1 << 20})
	w.WantOutcome(m, "unknown")
	w.WantIn(m.Text(), "100000")
	w.WantText(<-running, "done bystander")
}

func TestAMissingCommandIsNamedWithItsFix(t *testing.T) {
	w := rig.New(t)
	m := w.Connect(w.OpenOne(rig.Object{"command": "no-such-program"}).URL).Call("echo", nil)
	w.WantOutcome(m, "not_sent")
	w.WantIn(m.Text(), "no-such-program", "full path")
	w.WantIn(w.Fail("serve", "--listen", rig.FreeAddress(), "--", "no-such-program"), "no-such-program", "full path")
}

func TestABrokenConfigIsNamedByFileAndLine(t *testing.T) {
	w := rig.New(t)
	for _, third := range []string{`"command" "x"`, `"command": "x", "aprove": ["*"]`, `"command": "x", "callTimeout": "soon"`} {
		path := w.Write("broken.json", "{\"mcpServers\": {\n\"s\": {\n"+third+"\n}}}")
		w.WantIn(w.Fail("serve", "--listen", rig.FreeAddress(), "--config", path), "broken.json:3")
	}
	w.WantIn(w.Fail("serve", "--listen", rig.FreeAddress(), "--config", "absent.json"), "absent.json")
}

func TestABrokenEditLeavesTheLastGoodConfig(t *testing.T) {
	w := rig.New(t)
	g := w.OpenOne(w.Server(testserver.Script{}))
	w.Configure("{\n\"mcpServers\": oops")
	w.Eventually("the mistake is reported", func() bool { return strings.Contains(w.Output(), "config.json:2") })
	wantServing(w, w.Connect(g.URL))
}

func TestAPortInUseIsNamedWithItsFix(t *testing.T) {
	w := rig.New(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	w.Must(err)
	defer taken.Close()
	address := taken.Addr().String()
	w.WantIn(w.Fail(append([]string{"serve", "--listen", address, "--"}, w.Command(testserver.Script{})...)...), address, "--listen")
}
