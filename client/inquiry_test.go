package client_test

import (
	"context"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

func (p *peer) run(tool, owner string) (*client.Operation, *client.Message) {
	p.Helper()
	op := p.conn.Start(toolCall(tool, `{}`, ownedBy(owner), relayed))
	return op, p.expect("tools/call")
}

func (p *peer) expectRefusal(id string) {
	p.Helper()
	response := p.expect("")
	want(p.T, response.Kind, wire.Failure)
	want(p.T, wire.Unquote(response.ID), id)
}

// learn lets the tool "ask" ask once.
func (p *peer) learn() {
	p.Helper()
	op, call := p.run("ask", "teacher")
	p.ask("lesson")
	p.event(op)
	must(p.T, op.Answer(answer("q1")))
	wantJSON(p.T, p.expect("").Append(nil), `{"jsonrpc":"2.0","id":"lesson","result":`+accepted+`}`)
	p.result(call, finished)
}

func TestQuestionOfUncertainOwnerIsRefused(t *testing.T) {
	converse(t, session, func(p *peer) {
		p.ask("nobody's")
		p.expectRefusal("nobody's")
		a, _ := p.run("ask", "a")
		b, _ := p.run("other", "b")
		p.ask("whose")
		p.expectRefusal("whose")
		p.noEvent(a)
		p.noEvent(b)
	})
}

func TestAskingToolRunsForOneOwnerAtATime(t *testing.T) {
	askers := new(client.Askers)
	remembering := script{era: client.SessionEra, config: client.Config{Askers: askers}}
	converse(t, remembering, func(p *peer) { p.learn() })
	converse(t, remembering, func(p *peer) {
		a, callA := p.run("ask", "a")
		b := p.conn.Start(toolCall("ask", `{}`, ownedBy("b")))
		gone := p.conn.Start(toolCall("ask", `{}`, ownedBy("c")))
		p.noEvent(b)
		p.expectSilence()
		gone.Cancel("")
		p.ends(gone, client.ErrNotSent)

		bystander, _ := p.run("other", "b")
		p.ask("first")
		want(p.T, len(p.event(a).Challenge.Questions), 1)
		p.noEvent(bystander)
		must(p.T, a.Answer(answer("q1")))
		p.expect("")
		p.result(callA, finished)

		p.noEvent(b)
		p.expect("tools/call")
		p.ask("second")
		want(p.T, len(p.event(b).Challenge.Questions), 1)

		late := p.conn.Start(toolCall("ask", `{}`, ownedBy("a")))
		p.pipe.Close()
		p.ends(late, client.ErrNotSent)
	})
}

func TestQuestionOfACancelledCallReachesNobodyElse(t *testing.T) {
	converse(t, session, func(p *peer) {
		p.learn()
		a, _ := p.run("ask", "a")
		a.Cancel("left")
		p.expect(wire.Cancelled)
		b := p.conn.Start(toolCall("ask", `{}`, ownedBy("b")))
		p.ask("late")
		p.expectRefusal("late")
		p.noEvent(b)
		p.expectSilence()

		pass(10 * time.Second)
		p.noEvent(b)
		p.expect("tools/call")
	})
}

func TestCancellingRefusesOpenQuestions(t *testing.T) {
	converse(t, session, func(p *peer) {
		op, _ := p.run("ask", "a")
		p.ask("open")
		op.Cancel("left")
		want(p.T, p.expect(wire.Cancelled).Body.Text("reason"), "left")
		p.expectRefusal("open")
	})
}

func TestQuestionMovesOnWhenItsGuessedCallEnds(t *testing.T) {
	converse(t, session, func(p *peer) {
		asker, _ := p.run("ask", "a")
		guessed, call := p.run("other", "a")
		p.ask("q")
		p.event(guessed)
		p.result(call, finished)
		p.event(asker)
		must(p.T, asker.Answer(answer("q1")))
		wantJSON(p.T, p.expect("").RawBody(), accepted)
	})
}

func TestServerWithdrawsAQuestion(t *testing.T) {
	converse(t, session, func(p *peer) {
		withdrawn := make(chan error, 1)
		wait := p.drive(pay(), client.Host{Ask: func(ctx context.Context, q client.Question) (client.Answer, error) {
			defer func() { withdrawn <- ctx.Err() }()
			return waitingHost.Ask(ctx, q)
		}})
		call := p.expect("tools/call")
		p.ask("q")
		p.notify(wire.Cancelled, `{"requestId":"q"}`)
		wantIs(p.T, take(p.T, withdrawn), context.Canceled)
		p.expectSilence()
		p.result(call, finished)
		_, err := wait()
		must(p.T, err)
	})
}

func TestServerRequestsThatNeedNoHost(t *testing.T) {
	converse(t, session, func(p *peer) {
		op := p.conn.Start(pay())
		p.expect("tools/call")
		p.say(`{"jsonrpc":"2.0","id":"p","method":"ping"}`)
		wantJSON(p.T, p.expect("").RawBody(), `{}`)
		for _, method := range []string{"vendor/other", "roots/list"} { // unknown, and undeclared
			p.say(`{"jsonrpc":"2.0","id":"x","method":%q}`, method)
			p.noEvent(op)
			p.expectRefusal("x")
		}
	})
}

func TestLogGoesToACallOnlyIfItsOwnerIsCertain(t *testing.T) {
	converse(t, session, func(p *peer) {
		a, _ := p.run("work", "a")
		p.notify(wire.LogMessage, `{"data":"alone"}`)
		want(p.T, p.event(a).Notification.Body.Text("data"), "alone")
		b, _ := p.run("work", "b")
		p.notify(wire.LogMessage, `{"data":"shared"}`)
		want(p.T, take(p.T, p.notes).Body.Text("data"), "shared")
		p.noEvent(a)
		p.noEvent(b)
	})
}
