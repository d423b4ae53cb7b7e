package shim

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

const (
	pay      = `"method":"tools/call","params":{"name":"pay"}`
	question = `"id":1,"method":"elicitation/create","params":{"message":"sure?"}`
)

func TestMessagesPassAsTheyCame(t *testing.T) {
	play(t, func(_ *stage, client, daemon *peer) {
		const call = `{"id":0, "method":"tools/call","jsonrpc":"2.0","params":{"n":12345678901234567890}}`
		client.saysLine(call)
		daemon.hears(call)
		client.saysLine("{not json")
		daemon.hears("{not json")
		const answer = `{"jsonrpc":"2.0","id":0,"result":{"text":"\ud83d","text":1e999}}`
		daemon.saysLine(answer)
		client.hears(answer)
	})
}

func TestANewDaemonIsGivenTheSession(t *testing.T) {
	play(t, func(s *stage, client, daemon *peer) {
		for _, request := range []string{
			`"method":"initialize","params":{"protocolVersion":"2025-06-18"}`,
			`"method":"logging/setLevel","params":{"level":"debug"}`,
			`"method":"logging/setLevel","params":{"level":"error"}`,
			`"method":"resources/subscribe","params":{"uri":"kept"}`,
			`"method":"resources/subscribe","params":{"uri":"dropped"}`,
			`"method":"resources/unsubscribe","params":{"uri":"dropped"}`,
		} {
			client.says(`"id":1,` + request)
			daemon.grants(`{"capabilities":{"tools":{"listChanged":true},"prompts":{}}}`)
			client.hears(`"result"`)
		}
		client.says(`"method":"notifications/initialized"`)
		client.says(`"id":2,"method":"resources/subscribe","params":{"uri":"refused"}`)
		daemon.says(`"id":2,"error":{"code":-32602,"message":"no"}`)
		client.hears(`"error"`)
		daemon.close()

		daemon = s.nextDaemon()
		daemon.grants(`{}`, `"initialize"`, `2025-06-18`)
		daemon.hears(`notifications/initialized`)
		daemon.grants(`{}`, `setLevel`, `"error"`)
		daemon.grants(`{}`, `resources/subscribe`, `"kept"`)
		daemon.hearsNothing()
		client.hears(`notifications/tools/list_changed`)
		client.hearsNothing()
	})
}

func TestOnlyWhatIsHarmlessIsSentAgain(t *testing.T) {
	play(t, func(s *stage, client, daemon *peer) {
		client.says(`"id":"sent",` + pay)
		client.says(`"id":"cancelled",` + pay)
		client.says(`"method":"notifications/cancelled","params":{"requestId":"cancelled"}`)
		client.saysLine(`[{"jsonrpc":"2.0","id":"batched",` + pay + `},{"jsonrpc":"2.0","id":"read","method":"tools/list"}]`)
		s.set(func() { s.deaf = true })
		client.says(`"id":"cut short",` + pay)
		daemon.hears(`"id":"sent"`)

		client.hears(`"id":"sent"`, `"isError":true`, `"holdfast/outcome":"unknown"`)
		client.hears(`"id":"batched"`, `"holdfast/outcome":"unknown"`)
		daemon = s.nextDaemon()
		daemon.hears(`"id":"read"`)
		daemon.hears(`"id":"cut short"`)
		daemon.hearsNothing()

		daemon.close()
		client.hears(`"id":"cut short"`, `"holdfast/outcome":"unknown"`)
	})
}

func TestRequestsWaitOutADrain(t *testing.T) {
	play(t, func(s *stage, client, daemon *peer) {
		client.says(`"id":1,` + pay)
		daemon.hears(`"id":1`)
		daemon.says(`"method":"` + Stopping + `"`)
		client.says(`"id":2,` + pay)
		client.says(`"method":"notifications/cancelled","params":{"requestId":1}`)
		daemon.hears(`cancelled`)
		daemon.close()

		daemon = s.nextDaemon()
		daemon.grants(`{}`, `"id":2`)
		client.hears(`"id":2`, `"result":{}`)
		client.says(`"id":3,` + pay)
		daemon.hears(`"id":3`)
	})
}

func TestAReadThatKillsEveryDaemonIsGivenUp(t *testing.T) {
	play(t, func(s *stage, client, daemon *peer) {
		client.says(`"id":1,"method":"resources/read"`)
		for loss := 1; loss <= maxLosses; loss++ {
			daemon.hears(`resources/read`)
			daemon.close()
			if loss < maxLosses {
				daemon = s.nextDaemon()
			}
		}
		client.hears(`"id":1`, `"error"`, `"holdfast/outcome":"unknown"`)
	})
}

func TestAStoppedDaemonStaysStoppedUntilItIsNeeded(t *testing.T) {
	play(t, func(s *stage, client, daemon *peer) {
		daemon.close()
		time.Sleep(time.Hour)
		if len(s.daemons) > 0 {
			t.Fatal("a daemon was started for nothing")
		}

		s.set(func() { s.refusal = errors.New("config.json:3: broken") })
		client.says(`"id":1,"method":"tools/call","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}`)
		client.hears(`"holdfast/outcome":"not_sent"`, `config.json:3: broken`, `"resultType":"complete"`)

		s.set(func() { s.refusal = nil })
		client.says(`"id":2,` + pay)
		s.nextDaemon().grants(`{}`, `"id":2`)
		client.hears(`"id":2`, `"result"`)
	})
}

func TestALateAnswerReachesNoOtherQuestion(t *testing.T) {
	play(t, func(s *stage, client, daemon *peer) {
		daemon.says(question)
		old := idOf(client.hears(`sure?`))
		daemon.close()
		client.hears(`notifications/cancelled`, `"requestId":`+old)

		client.says(`"id":1,` + pay)
		daemon = s.nextDaemon()
		daemon.hears(`tools/call`)
		daemon.says(question)
		current := idOf(client.hears(`sure?`))
		client.says(`"id":` + old + `,"result":{"action":"accept"}`)
		client.says(`"id":` + current + `,"result":{"action":"decline"}`)
		daemon.hears(`"id":1`, `decline`)

		daemon.says(question)
		withdrawn := idOf(client.hears(`sure?`))
		daemon.says(`"method":"notifications/cancelled","params":{"requestId":1}`)
		client.hears(`"requestId":` + withdrawn)
	})
}

func TestAListenGoesOnWithTheNextDaemon(t *testing.T) {
	play(t, func(s *stage, client, daemon *peer) {
		const (
			filter       = `"notifications":{"toolsListChanged":true,"resourceSubscriptions":["file:///a"]}`
			subscription = `"io.modelcontextprotocol/subscriptionId":7`
			acknowledged = `"method":"notifications/subscriptions/acknowledged","params":{` + filter + `,"_meta":{` + subscription + `}}`
		)
		client.says(`"id":7,"method":"subscriptions/listen","params":{` + filter + `}`)
		daemon.says(acknowledged)
		client.hears(`acknowledged`)

		for range maxLosses + 1 {
			daemon.says(`"id":7,"result":{"resultType":"complete"}`)
			daemon.close()
			daemon = s.nextDaemon()
			daemon.hears(`"id":7`, filter)
			daemon.says(acknowledged)
			client.hears(`notifications/tools/list_changed`, subscription)
		}
		client.hearsNothing()
	})
}

func TestItGoesWhenItsClientGoes(t *testing.T) {
	for name, answered := range map[string]bool{"after the last answer": true, "without it": false} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *stage, client, daemon *peer) {
				client.says(`"id":1,` + pay)
				began, want := time.Now(), farewell
				_ = s.stdin.Close()
				synctest.Wait()
				if answered {
					daemon.grants(`{}`)
					client.hears(`"id":1`)
					want = 0
				}
				if err := <-s.exit; err != nil || time.Since(began) != want {
					s.t.Fatalf("ended with %v after %s", err, time.Since(began))
				}
			})
		})
	}
}
