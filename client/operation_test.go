package client_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

var (
	stateless = script{era: client.StatelessEra}
	session   = script{era: client.SessionEra}
	tasked    = script{era: client.StatelessEra, capabilities: hasTasks}
)

const (
	oneQuestion  = `"inputRequests":{"a":` + askName + `},"requestState":"secret-state"`
	twoQuestions = `"inputRequests":{"a":` + askName + `,"b":` + askName + `}`
)

func TestEachRoundHasTheOriginalRequestAndOnlyItsOwnAnswers(t *testing.T) {
	converse(t, stateless, func(p *peer) {
		request := toolCall("pay", `{"n":9007199254740993}`, withMeta(`{"traceparent":"00-1"}`))
		op := p.conn.Start(request)
		clear(request.Params.Get("arguments"))
		first := p.needsInput(`"inputRequests":{"a":` + askName + `},"requestState":"one"`)
		want(t, p.event(op).Challenge.Questions["a"].Method, "elicitation/create")
		must(t, op.Answer(answer("a")))

		second := p.needsInput(`"inputRequests":{"b":` + askName + `}`)
		wantJSON(t, second.Body.Raw(), `{"name":"pay","arguments":{"n":9007199254740993},"inputResponses":{"a":`+accepted+`},"requestState":"one"}`)
		p.event(op)
		must(t, op.Answer(answer("b")))

		third := p.expect("tools/call")
		wantJSON(t, third.Body.Raw(), `{"name":"pay","arguments":{"n":9007199254740993},"inputResponses":{"b":`+accepted+`}}`)
		want(t, third.Meta.Text("traceparent"), "00-1")
		want(t, len(map[string]bool{string(first.ID): true, string(second.ID): true, string(third.ID): true}), 3)
		p.result(third, finished)
		wantJSON(t, p.event(op).Reply.RawBody(), finished)
		p.ends(op, io.EOF)
	})
}

func TestMetaIsTranslatedBetweenEras(t *testing.T) {
	converse(t, session, func(p *peer) {
		defer p.conn.Start(pay(withMeta(`{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},"x/y":1}`))).Close()
		wantJSON(t, p.expect("tools/call").Meta.Raw(), `{"x/y":1}`)
	})
	converse(t, stateless, func(p *peer) {
		must(t, p.conn.SetLogLevel(p.Context(), "info"))
		defer p.conn.Start(pay(func(r *client.Request) { r.Capabilities = client.Raw(`{"roots":{}}`) })).Close()
		meta := p.expect("tools/call").Meta
		want(t, meta.Text(wire.MetaVersion), wire.Stateless)
		want(t, meta.Text(wire.MetaLogLevel), "info")
		wantJSON(t, meta.Get(wire.MetaCapabilities), `{"roots":{}}`)
	})
}

func TestLimitsAreCheckedBeforeTheHostIsAsked(t *testing.T) {
	for name, test := range map[string]struct {
		limit    func(*client.Limits)
		reached  string
		answered int
	}{
		"default rounds": {func(*client.Limits) {}, "rounds", 8},
		"zero rounds":    {func(l *client.Limits) { l.Rounds = 0 }, "rounds", 0},
		"zero answers":   {func(l *client.Limits) { l.Answers = 0 }, "answers", 0},
		"summed answers": {func(l *client.Limits) { l.Answers = 5 }, "answers", 2},
		"summed records": {func(l *client.Limits) { l.Records = 4 }, "records", 3},
	} {
		t.Run(name, func(t *testing.T) {
			converse(t, stateless, func(p *peer) {
				op := p.conn.Start(pay(limited(test.limit)))
				for range test.answered {
					p.needsInput(twoQuestions)
					p.event(op)
					must(p.T, op.Answer(answer("a", "b")))
				}
				p.needsInput(twoQuestions)
				want(p.T, wantAs[*client.LimitError](p.T, p.failure(op, client.ErrUnknown)).Name, test.reached)
				p.expectSilence()
			})
		})
	}
}

func TestNotificationsCountAsRecordsExceptWhenRelayed(t *testing.T) {
	converse(t, stateless, func(p *peer) {
		token := withMeta(`{"progressToken":"t"}`)
		capped, uncapped := p.conn.Start(pay(token)), p.conn.Start(pay(token, relayed))
		first, second := p.expect("tools/call"), p.expect("tools/call")
		for n := range 300 {
			p.progress(first, n)
			p.progress(second, n)
			p.event(uncapped)
			if n < 255 { // one record is kept for the result
				p.event(capped)
			}
		}
		want(p.T, wantAs[*client.LimitError](p.T, p.failure(capped, client.ErrUnknown)).Limit, 256)
		wantJSON(p.T, p.expect(wire.Cancelled).Body.Get("requestId"), string(first.ID))
	})
}

func TestPartialAnswersNeedServerState(t *testing.T) {
	converse(t, stateless, func(p *peer) {
		op := p.conn.Start(pay())
		for _, state := range []string{``, `,"requestState":""`} {
			p.needsInput(twoQuestions + state)
			p.event(op)
			wantIs(p.T, op.Answer(answer("a")), client.ErrInvalidAnswer)
			must(p.T, op.Answer(answer("a", "b")))
		}
		p.needsInput(twoQuestions + `,"requestState":"s"`)
		p.event(op)
		wantIs(p.T, op.Answer(client.Answers{}), client.ErrInvalidAnswer)
		must(p.T, op.Answer(answer("b")))
		wantJSON(p.T, p.expect("tools/call").Body.Get("inputResponses"), `{"b":`+accepted+`}`)
	})
}

func TestAbsentAndEmptyAnswersDiffer(t *testing.T) {
	converse(t, stateless, func(p *peer) {
		op := p.conn.Start(pay())
		p.needsInput(`"requestState":"one"`)
		want(p.T, len(p.event(op).Challenge.Questions), 0)
		must(p.T, op.Answer(nil))
		wantJSON(p.T, p.needsInput(`"requestState":"two"`).Body.Without("name", "arguments").Raw(), `{"requestState":"one"}`)
		p.event(op)
		must(p.T, op.Answer(client.Answers{}))
		wantJSON(p.T, p.expect("tools/call").Body.Without("name", "arguments").Raw(), `{"inputResponses":{},"requestState":"two"}`)
	})
}

func TestInvalidAnswerByHandLeavesTheChallengePending(t *testing.T) {
	converse(t, stateless, func(p *peer) {
		op := p.conn.Start(pay())
		wantIs(p.T, op.Answer(nil), client.ErrInvalidAnswer)
		p.needsInput(oneQuestion)
		p.event(op)
		for _, invalid := range []client.Answers{
			nil,
			answer("secret-key"),
			answer("a", "secret-key"),
			{"a": {}},
			{"a": {Result: client.Raw(`{"action":secret`)}},
			{"a": {Result: client.Raw(`{"action":"secret"}`)}},
			{"a": {Result: client.Raw(`{"action":"accept"}`)}},
			{"a": {Result: client.Raw(`{"action":"accept","content":{"name":["secret"]}}`)}},
			{"a": {Error: client.Raw(`{"code":1,"message":"secret"}`)}},
		} {
			wantIs(p.T, op.Answer(invalid), client.ErrInvalidAnswer)
		}
		pass(10 * time.Minute)
		p.expectSilence()
		must(p.T, op.Answer(answer("a")))
		p.expect("tools/call")
		wantIs(p.T, op.Answer(answer("a")), client.ErrInvalidAnswer)
	})
}

func TestDriverEndsOnAnInvalidAnswerOrAnError(t *testing.T) {
	failure := errors.New("no terminal")
	for cause, err := range map[error]error{client.ErrInvalidAnswer: nil, failure: failure} {
		converse(t, stateless, func(p *peer) {
			wait := p.drive(pay(), client.Host{Ask: func(context.Context, client.Question) (client.Answer, error) {
				return client.Answer{Result: client.Raw(`"secret"`)}, err
			}})
			p.needsInput(oneQuestion)
			_, err := wait()
			wantIs(p.T, err, client.ErrUnknown, cause)
			p.expectSilence()
		})
	}
}

func TestDriverDeliversNotificationsAsTheyCome(t *testing.T) {
	converse(t, session, func(p *peer) {
		heard, decided := make(chan *client.Message, 1), make(chan struct{})
		wait := p.drive(pay(withMeta(`{"progressToken":"mine"}`)), client.Host{
			Notify: func(m *client.Message) { heard <- m },
			Ask: func(ctx context.Context, q client.Question) (client.Answer, error) {
				<-decided
				return accepting.Ask(ctx, q)
			},
		})
		call := p.expect("tools/call")
		p.ask("q")
		p.progress(call, 1)
		want(p.T, take(p.T, heard).Body.Text("progressToken"), "mine")
		close(decided)
		wantJSON(p.T, p.expect("").RawBody(), accepted)
		p.result(call, finished)
		_, err := wait()
		must(p.T, err)
	})
}

func TestBadChallengesEndTheOperation(t *testing.T) {
	for members, cause := range map[string]error{
		`"inputRequests":{"secret":{"method":"roots/list"}}`:                              client.ErrUndeclaredInput,
		`"inputRequests":{"a":{"method":"elicitation/create","params":{"mode":"url"}}}`:   client.ErrUndeclaredInput,
		`"inputRequests":{"a":{"method":"sampling/createMessage","params":{"tools":[]}}}`: client.ErrUndeclaredInput,
		`"inputRequests":{"a":{"method":"secret/other","params":{}}}`:                     client.ErrUndeclaredInput,
		`"inputRequests":{"a":{"method":"elicitation/create"}}`:                           client.ErrInvalidChallenge,
		`"inputRequests":["secret"]`:                                                      client.ErrInvalidChallenge,
		`"requestState":{"secret":1}`:                                                     client.ErrInvalidChallenge,
		`"other":1`:                                                                       client.ErrInvalidChallenge,
	} {
		converse(t, stateless, func(p *peer) {
			op := p.conn.Start(pay())
			p.needsInput(members)
			p.ends(op, client.ErrUnknown, cause)
			p.expectSilence()
		})
	}
}

func TestInvalidRequestsAreNotSent(t *testing.T) {
	converse(t, stateless, func(p *peer) {
		for _, request := range []client.Request{
			{},
			{Method: "tools/call", Params: client.Object{{Name: "arguments", Value: client.Raw(`{secret`)}}},
			{Method: "tools/call", Params: object(`{"_meta":{}}`)},
			{Method: "tools/call", Limits: &client.Limits{}},
		} {
			p.ends(p.conn.Start(request), client.ErrNotSent, client.ErrInvalidRequest)
		}
		_, err := p.conn.CallTool(p.Context(), "pay", []string{"secret"})
		wantIs(p.T, err, client.ErrNotSent, client.ErrInvalidRequest)
		p.expectSilence()
	})
}

func TestOneDeadlineCoversDiscoveryReadsAndPauses(t *testing.T) {
	minute := limited(func(l *client.Limits) { l.Timeout = time.Minute })
	converse(t, tasked, func(p *peer) {
		op := p.conn.Start(pay(minute, following))
		p.expect("server/discover")
		pass(time.Minute)
		p.ends(op, client.ErrNotSent, context.DeadlineExceeded)
	})
	converse(t, stateless, func(p *peer) {
		op := p.conn.Start(pay(minute))
		pass(40 * time.Second)
		p.needsInput(oneQuestion)
		p.event(op)
		pass(20 * time.Second)
		wantIs(p.T, op.Answer(answer("a")), client.ErrUnknown, context.DeadlineExceeded)
		p.expectSilence()
	})
	converse(t, stateless, func(p *peer) {
		op := p.conn.Start(pay(minute))
		p.result(p.expect("tools/call"), finished)
		pass(time.Hour)
		wantJSON(p.T, p.event(op).Reply.RawBody(), finished) // it came in time, though nobody was reading
	})
}

// waitingHost never answers.
var waitingHost = client.Host{Ask: func(ctx context.Context, _ client.Question) (client.Answer, error) {
	<-ctx.Done()
	return client.Answer{}, ctx.Err()
}}

func TestTheEndOfAnOperationCancelsItsCallback(t *testing.T) {
	for cause, end := range map[error]func(*peer){
		context.DeadlineExceeded: func(*peer) { pass(client.DefaultLimits().Timeout) },
		client.ErrClosed:         func(p *peer) { p.conn.Close() },
	} {
		converse(t, stateless, func(p *peer) {
			wait := p.drive(pay(), waitingHost)
			p.needsInput(oneQuestion)
			end(p)
			_, err := wait()
			wantIs(p.T, err, client.ErrUnknown, cause)
		})
	}
}

func TestClosingSendsNothingAndAffectsNoOther(t *testing.T) {
	converse(t, stateless, func(p *peer) {
		paused := p.conn.Start(pay())
		p.needsInput(oneQuestion)
		p.event(paused)
		running, other := p.conn.Start(pay()), p.conn.Start(pay())
		p.expect("tools/call")
		call := p.expect("tools/call")
		paused.Close()
		running.Close()
		p.expectSilence()
		p.ends(running, client.ErrUnknown, client.ErrClosed)
		wantIs(p.T, paused.Answer(answer("a")), client.ErrClosed)
		p.result(call, finished)
		wantJSON(p.T, p.event(other).Reply.RawBody(), finished)
	})
}

func TestEachRoundConfirmsThatTheServerStillHasTasks(t *testing.T) {
	converse(t, tasked, func(p *peer) {
		op := p.conn.Start(pay(following))
		p.discovered(hasTasks)
		p.noEvent(op)
		wantContains(p.T, string(p.needsInput(oneQuestion).Meta.Get(wire.MetaCapabilities)), wire.TasksExtension)
		p.event(op)
		must(p.T, op.Answer(answer("a")))
		p.discovered(`{}`)
		p.ends(op, client.ErrUnknown, client.ErrNoTasks)
		p.expectSilence()
	})
}

func TestRelayLeavesTheJudgingToOthers(t *testing.T) {
	converse(t, tasked, func(p *peer) {
		const params = `{"requestState":"theirs","name":"pay","inputResponses":{"x":1}}`
		op := p.conn.Start(client.Request{Method: "tools/call", Params: object(params), Limits: client.Relay, FollowTask: true})
		const members = `"inputRequests":{"a":` + askName + `,"b":{"method":"future/kind"}},"x-vendor":1`
		wantJSON(p.T, p.needsInput(members).Body.Raw(), params)
		wantJSON(p.T, p.event(op).Challenge.Result.RawBody(), `{"resultType":"input_required",`+members+`}`)

		must(p.T, op.Answer(client.Answers{"b": {Result: client.Raw(`{"any":1}`)}, "stale": {}}))
		p.expectSilence()
		must(p.T, op.Answer(client.Answers{"a": {Error: client.Raw(`{"code":-1,"message":"no"}`)}}))
		wantJSON(p.T, p.expect("tools/call").Body.Raw(), `{"name":"pay","inputResponses":{"a":{"action":"cancel"},"b":{"any":1}}}`)
	})
}

func TestRootsAreAnsweredFromTheConfig(t *testing.T) {
	const roots = `[{"uri":"file:///work"}]`
	converse(t, script{era: client.StatelessEra, config: client.Config{Roots: client.Raw(roots)}}, func(p *peer) {
		op := p.conn.Start(pay())
		p.needsInput(`"inputRequests":{"r":{"method":"roots/list"}}`)
		p.noEvent(op)
		wantJSON(p.T, p.expect("tools/call").Body.Get("inputResponses"), `{"r":{"roots":`+roots+`}}`)
	})
	converse(t, script{era: client.SessionEra, config: client.Config{Roots: client.Raw(roots)}}, func(p *peer) {
		p.say(`{"jsonrpc":"2.0","id":0,"method":"roots/list"}`)
		wantJSON(p.T, p.expect("").Append(nil), `{"jsonrpc":"2.0","id":0,"result":{"roots":`+roots+`}}`)
	})
}

func TestListEndsAtAPageThatRepeatsUnderNewCursors(t *testing.T) {
	converse(t, session, func(p *peer) {
		listed := make(chan *client.Listing)
		go func() {
			listing, _ := p.conn.List(p.Context(), "tools/list", "tools")
			listed <- listing
		}()
		for i, tools := range []string{`[]`, `[]`, `[{"name":"a"}]`, `[{"name":"a"}]`} {
			p.result(p.expect("tools/list"), `{"tools":`+tools+`,"nextCursor":"`+strings.Repeat("x", i+1)+`"}`)
		}
		want(p.T, len(take(p.T, listed).Items), 1)
	})
}
