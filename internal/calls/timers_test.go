package calls

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/store/storetest"
)

// inFakeTime runs a test of calls that stay in memory, since the store keeps real time.
func inFakeTime(t *testing.T, test func(s *site, r replica)) {
	st := storetest.Open(t, store.Options{})
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		test(s, s.on(st))
	})
}

func TestQuestionFailsWhenNobodyAttends(t *testing.T) {
	for name, test := range map[string]struct {
		attend func(ctx context.Context, c *Call)
		limit  time.Duration
	}{
		"no follower":    {func(context.Context, *Call) {}, time.Minute},
		"between rounds": {func(ctx context.Context, c *Call) { _ = c.AwaitRound(ctx) }, 10 * time.Minute},
		"a follower for an hour": {func(ctx context.Context, c *Call) {
			ctx, cancel := context.WithTimeout(ctx, time.Hour)
			defer cancel()
			c.Follow(ctx, 0)(func(Entry, error) bool { return true })
		}, time.Hour + time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(s *site, r replica) {
				server, start := newPuppet(), time.Now()
				c := r.Adopt(payment(), server, client.Event{}, false)
				server.ask("sure")
				synctest.Wait()
				test.attend(s.Context(), c)
				answer := (<-server.answers)["sure"]
				if waited := time.Since(start); answer.Error == nil || waited < test.limit || waited > test.limit+2*time.Second {
					s.Fatalf("after %v the server got %v", waited, answer)
				}
			})
		})
	}
}

func TestQuietCallReportsLifeWithoutDisturbingProgress(t *testing.T) {
	inFakeTime(t, func(s *site, r replica) {
		server, start := newPuppet(), time.Now()
		follower := s.follow(r.Adopt(with(payment(), reporting), server, client.Event{}, false), 0)
		progress := func() string { return string(follower.next(Notified).Message.Body.Get("progress")) }
		equal(s, "signs of life", []string{progress(), progress()}, []string{"0", "0.000001"})
		equal(s, "time taken", time.Since(start), 2*quietLimit)
		server.progress(1)
		equal(s, "the server's own", progress(), "1")

		server.reply("paid")
		synctest.Wait()
		equal(s, "duration", (<-s.endings).Duration, 2*quietLimit)
		equal(s, "calls in memory", len(r.owned()), 0)
	})
}

func TestCutIsForgotten(t *testing.T) {
	inFakeTime(t, func(s *site, r replica) {
		r.cuts.add(cutTool{"writer", "bank", "pay"}, Digest(payment().Arguments))
		time.Sleep(cutWindow + 2*time.Second)
		equal(s, "was cut", r.WasCut(payment()), false)
		equal(s, "cuts in memory", r.cuts.count.Load(), 0)
	})
}
