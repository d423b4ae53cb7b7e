package client_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// repeatedCall asks under one key twice, as a pool's call does when it is sent to a replacement.
type repeatedCall struct {
	events  chan client.Event
	answers []string
}

func (c *repeatedCall) Next(context.Context) (client.Event, error) { return <-c.events, nil }
func (c *repeatedCall) Cancel(string)                              {}

func (c *repeatedCall) Answer(answers client.Answers) error {
	c.answers = append(c.answers, string(answers["q1"].Result))
	return nil
}

func TestAnAnswerToALostAttemptDoesNotServeTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		call, decided := &repeatedCall{events: make(chan client.Event)}, make(chan struct{})
		go func() {
			for _, params := range []string{`"old"`, `"new"`} {
				call.events <- client.Event{Challenge: &client.Challenge{Questions: map[string]client.Question{"q1": {Params: client.Raw(params)}}}}
				synctest.Wait()
			}
			close(decided)
			synctest.Wait()
			call.events <- client.Event{Reply: wire.NewResult(nil, nil)}
		}()
		_, err := client.Drive(t.Context(), call, client.Host{Ask: func(_ context.Context, q client.Question) (client.Answer, error) {
			<-decided
			return client.Answer{Result: q.Params}, nil
		}})
		must(t, err)
		if len(call.answers) != 1 || call.answers[0] != `"new"` {
			t.Errorf("the answers were %v", call.answers)
		}
	})
}
