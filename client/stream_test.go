package client_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

func TestProgressGoesToItsOwnCall(t *testing.T) {
	converse(t, session, func(p *peer) {
		same := withMeta(`{"progressToken":0}`)
		a, b := p.conn.Start(pay(same)), p.conn.Start(pay(same))
		p.expect("tools/call")
		p.progress(p.expect("tools/call"), 7)
		wantJSON(p.T, p.event(b).Notification.RawBody(), `{"progressToken":0,"progress":7}`)
		p.noEvent(a)
	})
}

func TestAnswersArriveAsSent(t *testing.T) {
	const result = `{"n":1e400,"cut":"\ud83d","raw":"` + "\xff" + `","twice":1,"twice":2}`
	for _, line := range []string{
		`{"jsonrpc":"2.0","id":%s,"result":%s}`,
		`{"jsonrpc":"2.0","id":%s,"result":%s}` + "\r",
		`{"jsonrpc":"2.0","id":"%s","result":%s}`,
		`[{"jsonrpc":"2.0","id":%s,"result":%s}]`,
	} {
		converse(t, session, func(p *peer) {
			op := p.conn.Start(pay())
			p.say(line, p.expect("tools/call").ID, result)
			wantJSON(p.T, p.event(op).Reply.RawBody(), result)
		})
	}
}

func TestStrayLinesGoToTheLog(t *testing.T) {
	converse(t, session, func(p *peer) {
		op := p.conn.Start(pay())
		call := p.expect("tools/call")
		for _, line := range []string{
			"Listening", `{"level":"info"}`, `[INFO] up`, `[1,2]`, `{"cut`, `{"method":"GET","path":"/"}`,
			`{"id":ID,"error":"slow"}`, `{"level":"info","id":ID,"result":{}}`, `{"id":ID,"result":NaN}`,
			`{"id":ID,"method":"tools/call"}`, `got {"jsonrpc":"2.0","id":ID,"method":"tools/call"}`,
			`upstream said {"jsonrpc":"2.0","id":ID,"result":{}}`,
		} {
			line = strings.ReplaceAll(line, "ID", string(call.ID))
			p.say("%s", line)
			want(p.T, take(p.T, p.logs), line)
		}
		p.result(call, finished)
		wantJSON(p.T, p.event(op).Reply.RawBody(), finished)
	})
}

func TestUnreadableAnswerEndsOnlyItsCall(t *testing.T) {
	large := strings.Repeat("x", 100_000)
	for line, cause := range map[string]string{
		`{"jsonrpc":"2.0","id":%s,"result":{"secret":NaN}}`:           "not valid JSON",
		`{"jsonrpc":"2.0","id":%s}`:                                   "neither a result nor an error",
		`{"result":{"secret":NaN},"jsonrpc":"2.0","id":%s}`:           "not valid JSON",
		`{"jsonrpc":"2.0","id":%s,"result":{"text":"` + large + `"}}`: "larger than",
		`{"result":{"text":"` + large + `"},"jsonrpc":"2.0","id":%s}`: "larger than",
	} {
		converse(t, script{era: client.SessionEra, config: client.Config{MaxMessageBytes: 4096}}, func(p *peer) {
			op, other := p.conn.Start(pay()), p.conn.Start(pay())
			p.say(line, p.expect("tools/call").ID)
			wantContains(p.T, p.failure(op, client.ErrUnknown).Error(), cause)
			p.result(p.expect("tools/call"), finished)
			wantJSON(p.T, p.event(other).Reply.RawBody(), finished)
		})
	}
}

func TestAnswersWhoseWritesOverlapAllArrive(t *testing.T) {
	converse(t, session, func(p *peer) {
		ops := []*client.Operation{p.conn.Start(pay()), p.conn.Start(pay())}
		const answer = `{"jsonrpc":"2.0","id":%s,"result":` + finished + `}`
		p.say("\ufeff"+answer+answer+"ready", p.expect("tools/call").ID, p.expect("tools/call").ID)
		for _, op := range ops {
			wantJSON(p.T, p.event(op).Reply.RawBody(), finished)
		}
		want(p.T, take(p.T, p.logs), "ready")
	})
}

func TestAnswerBehindOtherTextLeavesNobodyWaiting(t *testing.T) {
	converse(t, session, func(p *peer) {
		call, list := p.conn.Start(pay()), p.conn.Start(client.Request{Method: "tools/list"})
		for _, method := range []string{"tools/call", "tools/list"} {
			p.say(`Working...{"jsonrpc":"2.0","id":%s,"result":{"tools":[]}}`, p.expect(method).ID)
		}
		pass(time.Second)
		wantContains(p.T, p.failure(call, client.ErrUnknown).Error(), "other text")
		wantJSON(p.T, p.event(list).Reply.RawBody(), `{"tools":[]}`)
	})
}

func TestAnswerWithoutAnIDEndsTheOnlyCall(t *testing.T) {
	for _, line := range []string{`{"jsonrpc":"2.0","result":{"cut`, `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}`} {
		converse(t, session, func(p *peer) {
			op := p.conn.Start(pay())
			p.expect("tools/call")
			p.say(`{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"no such notification"}}`)
			p.noEvent(op)
			p.say("%s", line)
			p.ends(op, client.ErrUnknown)
			must(p.T, p.conn.Err())
		})
	}
}

func TestQueuedRequestsCanBeTakenBack(t *testing.T) {
	converse(t, session, func(p *peer) {
		resume := p.stall()
		var ops []*client.Operation
		for _, name := range []string{"read", "blocked", "cancelled", "queued"} {
			ops = append(ops, p.conn.Start(toolCall(name, `{}`)))
			pass(time.Second)
		}
		ops[2].Cancel("")
		p.ends(ops[2], client.ErrNotSent, client.ErrCancelled)
		resume()
		for _, name := range []string{"read", "blocked", "queued"} {
			want(p.T, p.expect("tools/call").Body.Text("name"), name)
		}
		p.expectSilence()
	})
}

func TestBrokenStreamTellsWrittenFromUnwritten(t *testing.T) {
	converse(t, session, func(p *peer) {
		defer p.stall()()
		read := p.conn.Start(pay())
		p.expect("tools/call")
		writing, queued := p.conn.Start(pay()), p.conn.Start(pay())
		pass(time.Second)
		p.pipe.Close()
		p.ends(read, client.ErrUnknown)
		p.ends(writing, client.ErrUnknown)
		p.ends(queued, client.ErrNotSent)
		p.ends(p.conn.Start(pay()), client.ErrNotSent, p.conn.Err())
	})
}

func TestQueueOfAServerThatStopsReadingIsBounded(t *testing.T) {
	converse(t, stateless, func(p *peer) {
		resume := p.stall()
		request := pay(relayed)
		for range 10_000 {
			p.conn.Start(request)
		}
		wantContains(p.T, p.failure(p.conn.Start(request), client.ErrNotSent).Error(), "not reading")
		p.conn.Close()
		resume()
	})
}

func TestSlowReaderLosesOnlyProgress(t *testing.T) {
	converse(t, session, func(p *peer) {
		op := p.conn.Start(pay(relayed, withMeta(`{"progressToken":1}`)))
		call := p.expect("tools/call")
		const sent = 30
		for range sent {
			p.notify(wire.Progress, fmt.Sprintf(`{"progressToken":%s,"message":"%s"}`, call.ID, strings.Repeat("x", 512<<10)))
		}
		p.result(call, finished)
		got := 0
		for p.event(op).Reply == nil {
			got++
		}
		if got == 0 || got == sent {
			p.Fatalf("%d of %d reports were kept", got, sent)
		}
	})
}

func TestNextCanBeGivenUpAndCalledAgain(t *testing.T) {
	converse(t, session, func(p *peer) {
		op := p.conn.Start(pay())
		ctx, cancel := context.WithTimeout(p.Context(), time.Second)
		defer cancel()
		_, err := op.Next(ctx)
		want(p.T, err, context.DeadlineExceeded)
		p.result(p.expect("tools/call"), finished)
		wantJSON(p.T, p.event(op).Reply.RawBody(), finished)
	})
}

func TestSubscriptionIsAnOperation(t *testing.T) {
	converse(t, stateless, func(p *peer) {
		op := p.conn.Start(client.Request{Method: "subscriptions/listen"})
		listen := p.expect("subscriptions/listen")
		p.notify(wire.TaskChanged, fmt.Sprintf(`{"taskId":"t","_meta":{%q:%s}}`, wire.MetaSubscriptionID, listen.ID))
		wantJSON(p.T, p.event(op).Notification.RawBody(), `{"taskId":"t"}`)
		p.notify(wire.Cancelled, fmt.Sprintf(`{"requestId":%s}`, listen.ID))
		p.ends(op, client.ErrUnknown)
	})
}

func TestSubscriptionThatIsNotReadEndsRatherThanSkips(t *testing.T) {
	converse(t, stateless, func(p *peer) {
		op := p.conn.Start(client.Request{Method: "subscriptions/listen", Limits: client.Relay})
		listen := p.expect("subscriptions/listen")
		for n := range 20 {
			p.notify(wire.TaskChanged, fmt.Sprintf(`{"n":%d,"text":"%s","_meta":{%q:%s}}`, n, strings.Repeat("x", 512<<10), wire.MetaSubscriptionID, listen.ID))
		}
		for n := range 16 {
			wantJSON(p.T, p.event(op).Notification.Body.Get("n"), fmt.Sprint(n))
		}
		p.ends(op, client.ErrUnknown)
		p.expect(wire.Cancelled)
	})
}

func TestGatewaysOutcomeIsATypedError(t *testing.T) {
	for outcome, target := range map[string]error{"not_sent": client.ErrNotSent, "unknown": client.ErrUnknown} {
		_, err := client.ParseToolResult(wire.Reply(nil, wire.Result, client.Raw(`{"isError":true,"_meta":{"holdfast/outcome":"`+outcome+`"}}`)))
		wantIs(t, err, target)
	}
}

func TestListsAreListenedToAgainAfterAGap(t *testing.T) {
	converse(t, script{era: client.StatelessEra, capabilities: `{"tools":{"listChanged":true},"prompts":{}}`}, func(p *peer) {
		acknowledge := func() *client.Message {
			listen := p.expect("subscriptions/listen")
			wantJSON(p.T, listen.Body.Raw(), `{"notifications":{"toolsListChanged":true}}`)
			p.notify(wire.Acknowledged, fmt.Sprintf(`{"_meta":{%q:%s}}`, wire.MetaSubscriptionID, listen.ID))
			return listen
		}
		p.result(acknowledge(), `{}`)
		want(p.T, len(p.notes), 0)
		pass(time.Second)
		acknowledge()
		want(p.T, take(p.T, p.notes).Method, wire.ToolsChanged)
	})
}
