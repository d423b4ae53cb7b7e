package calls

import (
	"context"
	"crypto/rand"
	"errors"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/store/storetest"
)

// outlastRetention waits until whatever has been stored so far has expired.
func (s *site) outlastRetention(r replica) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	witness := r.store.Log(rand.Text())
	_, err := witness.Append(ctx, 0, nil)
	s.ok(err)
	poll(ctx, func() bool {
		_, err := witness.Last(ctx)
		return errors.Is(err, store.ErrNotFound)
	})
	s.ok(ctx.Err())
}

func TestCallsLastLongerThanTheRetention(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	options := store.Options{URL: storetest.StartNATS(t, 1).URL(), Retention: 6 * time.Second}
	home, other := s.on(storetest.Open(t, options)), s.on(storetest.Open(t, options))
	task, server := s.adopt(home, with(payment(), inSession))
	s.ok(task.MakeTask(t.Context()))
	held := s.begin(home, with(payment(), guarded))
	s.outlastRetention(home)

	tasks, err := other.Tasks(t.Context(), "")
	s.ok(err)
	equal(t, "tasks listed", len(tasks), 1)
	found, err := other.FindRequest(t.Context(), "writer", "session", task.Spec().RequestID)
	s.ok(err)
	server.reply("paid")
	s.follow(found, 1).wantAnswer("paid")

	ticket := s.state(held).Ticket
	home.kill()
	_, err = other.Decide(t.Context(), ticket, Verdict{Approve: true}, func(Approval) bool { return true })
	s.ok(err)
	equal(t, "arguments", string(receive(t, s.launched).order.Arguments), string(payment().Arguments))

	s.outlastRetention(other)
	if _, err := other.Find(t.Context(), "writer", task.ID()); !errors.Is(err, ErrNotFound) {
		t.Fatalf("a call that had ended was kept: %v", err)
	}
}
