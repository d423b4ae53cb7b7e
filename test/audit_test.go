package test

import (
	"crypto/sha256"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

// awaitAudit waits for the audit log to have that many lines.
func awaitAudit(w *rig.World, n int) (text string, lines []rig.Object) {
	w.Helper()
	w.Eventually(fmt.Sprint("the audit log has ", n, " lines"), func() bool {
		data, _ := os.ReadFile(w.Path("state/audit.jsonl"))
		text = string(data)
		return strings.Count(text, "\n") == n
	})
	w.Must(json.Unmarshal([]byte("["+strings.ReplaceAll(strings.TrimSpace(text), "\n", ",")+"]"), &lines))
	return text, lines
}

func TestAuditLogHasCallsAndDecisionsButNoContents(t *testing.T) {
	w := rig.New(t)
	c := w.Connect(serveOperated(w, nil).URL, rig.Bearer(callerToken))
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	c.Call("s__echo", rig.Object{"text": "private"}, rig.Object{"holdfast/parentAnchor": "record:0001"})
	held := c.Go("s__lookup", rig.Object{"key": "private"}, rig.Object{"traceparent": "00-" + trace + "-00f067aa0ba902b7-01", "holdfast/parentAnchor": "record:0002"})
	w.Run("reject", awaitTicket(w), "--reason", "not\ntoday")
	<-held

	text, lines := awaitAudit(w, 3)
	var summary string
	for _, line := range lines {
		if line["kind"] == "decision" && (line["traceId"] != trace || line["durationMs"] == nil) {
			t.Errorf("a decision does not lead to its call: %v", line)
		}
		summary += fmt.Sprintln(line["kind"], line["principal"], line["server"], line["tool"], line["outcome"], line["by"], line["reason"], line["claim"])
	}
	w.WantIn(summary,
		fmt.Sprintf("call caller s echo ok <nil> <nil> map[parentAnchor:record:0001 principalHash:sha256:%x]", sha256.Sum256([]byte("caller"))),
		"decision caller s lookup rejected local not\ntoday map[parentAnchor:record:0002",
		"call caller s lookup not_sent")
	if strings.Contains(text, "private") || strings.Contains(text, callerToken) {
		t.Errorf("the audit log tells too much:\n%s", text)
	}
}

func TestAuditLogHasTheCallsThatReachedNoServer(t *testing.T) {
	w := rig.New(t)
	g := serveOperated(w, rig.Object{
		"toolSearch": true,
		"mcpServers": rig.Object{"s": w.Server(testserver.Script{}), "down": rig.Object{"command": "no-such-program"}},
		"principals": rig.Object{
			"operator": rig.Object{"token": operatorToken, "admin": true},
			"caller":   rig.Object{"token": callerToken, "allow": []string{"*"}, "deny": []string{"s__effect"}},
		},
	})
	c := w.Connect(g.URL, rig.Bearer(callerToken))
	w.WantOutcome(c.Call("down__invented", nil), "not_sent")
	c.Call("call_tool", rig.Object{"name": "s__effect", "arguments": rig.Object{"key": "private"}})
	c.Call("s__echo", nil, rig.Object{"holdfast/parentAnchor": "private words"})

	text, lines := awaitAudit(w, 3)
	var summary string
	for _, line := range lines {
		summary += fmt.Sprintln(line["kind"], line["server"], line["tool"], line["outcome"])
	}
	w.WantIn(summary, "call down invented not_sent", "denial  s__effect not_sent", "denial s echo not_sent")
	if strings.Contains(text, "private") {
		t.Errorf("the audit log tells too much:\n%s", text)
	}
	awaitMetric(w, g, 1, "holdfast_calls_total", "server=down", "tool=(unlisted)", "outcome=not_sent")
	awaitMetric(w, g, 2, "holdfast_denied_calls_total")
}

func TestAuditLogNamesTheDeathThatLostACall(t *testing.T) {
	w := rig.New(t)
	w.Connect(w.Open(oneServer(w)).URL).Call("s__effect", rig.Object{"key": "pay", "drop": true})
	text, _ := awaitAudit(w, 1)
	w.WantIn(text, "the server exited (")
}

func TestAuditLogHoldsContentsWhenAskedAndNoAnonymousClaim(t *testing.T) {
	w := rig.New(t)
	config := oneServer(w)
	config["audit"] = rig.Object{"arguments": true, "results": true}
	w.Connect(w.Open(config).URL).Call("s__effect", rig.Object{"key": "pay"}, rig.Object{"holdfast/parentAnchor": "record:0001"})
	text, lines := awaitAudit(w, 1)
	w.WantIn(text, `"arguments":{"key":"pay"}`, "done pay")
	if lines[0]["claim"] != nil {
		t.Errorf("an anonymous claim is recorded: %s", text)
	}
}

func TestRecentCallsOutliveTheGatewayAndStayApart(t *testing.T) {
	w := rig.New(t)
	g := serveOperated(w, nil)
	w.Connect(g.URL, rig.Bearer(callerToken)).Call("s__effect", rig.Object{"key": "pay", "drop": true})
	w.Connect(g.URL, rig.Bearer(operatorToken)).Call("s__mirror", nil)
	_, lines := awaitAudit(w, 2)
	g.Crash()
	w.Connect(g.URL, rig.Bearer(callerToken)).Call("s__inspect", nil)
	awaitAudit(w, 3)

	want := func(token, query, want string) {
		t.Helper()
		var answer struct {
			Calls []rig.Object `json:"calls"`
		}
		_, body := getAs(w, token, g.Base+"/api/calls"+query)
		w.Must(json.Unmarshal([]byte(body), &answer))
		var got []string
		for _, call := range answer.Calls {
			got = append(got, fmt.Sprint(call["tool"], ":", call["outcome"]))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
	want(operatorToken, "", "effect:unknown mirror:ok inspect:ok")
	want(callerToken, "", "effect:unknown inspect:ok")
	want(operatorToken, fmt.Sprint("?after=", lines[1]["time"]), "inspect:ok")
	if status, _ := getAs(w, callerToken, g.Base+"/api/calls?after=lunch"); status != http.StatusBadRequest {
		t.Errorf("a time that is none got %d", status)
	}
}

func TestALogThatNobodyReadsHoldsUpNoCall(t *testing.T) {
	w := rig.New(t)
	w.Configure(oneServer(w))
	unread, stderr, err := os.Pipe()
	w.Must(err)
	defer unread.Close()
	defer stderr.Close()
	go stderr.Write(make([]byte, 1<<20)) // it fills the pipe, and fails when the test ends

	address := rig.FreeAddress()
	cmd := w.Holdfast("serve", "--no-auth", "--listen", address, "--log-level", "debug")
	cmd.Stderr = stderr
	c := w.Connect(w.Start(cmd, address).URL)
	w.WantOutcome(c.Call("s__effect", rig.Object{"key": "pay", "drop": true}), "unknown") // which is logged
	wantEcho(w, c, "s__echo")
}

type printedApprovals struct {
	Approvals []struct {
		Ticket string `json:"ticket"`
	} `json:"approvals"`
}

// awaitTicket returns the ticket of the one call that is held.
func awaitTicket(w *rig.World) (ticket string) {
	w.Eventually("a held call", func() bool {
		for _, held := range w.RunJSON[printedApprovals]("approvals", "--json").Approvals {
			ticket = held.Ticket
		}
		return ticket != ""
	})
	return ticket
}
