package calls

import (
	"context"
	"errors"
	"strconv"
	"testing"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/store/storetest"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

func TestDeadOwnersCallEndsUnknownOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	home, others := s.replica(), []replica{s.replica(), s.replica()}
	c, _ := s.adopt(home, payment())
	followers := []reader{s.follow(s.find(others[0], c), 0), s.follow(s.find(others[1], c), 0)}
	home.kill()
	for _, follower := range followers {
		equal(t, "the ending's seq", follower.wantAnswer("unknown").Seq, 2)
	}
	for _, r := range others {
		r.stop()
	}
	s.wantNoLaunch()
	equal(t, "endings", len(s.endings), 1)
	equal(t, "takeovers", len(s.takeovers), 1)
}

func TestIdempotentCallRunsThreeTimesInAll(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	owner, spectator := s.replica(), s.replica()
	c, server := s.adopt(owner, with(payment(), idempotent, reporting))
	for attempt := 2; attempt <= 4; attempt++ {
		follower := s.follow(s.find(owner, c), s.state(s.find(owner, c)).Seq)
		server.progress(5)
		follower.next(Notified)
		owner.kill()

		owner = s.replica()
		race(8, func(int) { _, _ = owner.Find(t.Context(), "writer", c.ID()) })
		if attempt <= maxAttempts {
			server = receive(t, s.launched)
			equal(t, "attempts used", server.order.Attempt, attempt-1)
			equal(t, "principal", server.order.Principal, "writer")
		}
	}
	var marks []string
	high := -1.0
	entries := s.follow(s.find(spectator, c), 0).until(Replied)
	for _, e := range entries {
		if e.Kind != Notified {
			continue
		}
		value, _ := strconv.ParseFloat(string(e.Message.Body.Get("progress")), 64)
		if value <= high {
			t.Fatalf("progress went from %v to %v", high, value)
		}
		high = value
		if mark := e.Message.Meta.Get(wire.MetaAttempt); mark != nil {
			marks = append(marks, string(mark))
		}
	}
	equal(t, "attempts marked", marks, []string{"2", "3"})
	equal(t, "the answer", answerOf(entries[len(entries)-1].Message), "unknown")
	s.wantNoLaunch()
}

func TestRunnersOwnRepeatsCount(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	home, away := s.replica(), s.replica()
	c, server := s.adopt(home, with(payment(), idempotent))
	follower := s.follow(c, 0)
	server.ask("sure")
	follower.next(Asked)
	server.attempts.Store(maxAttempts)
	server.progress(0)
	equal(t, "the dead server's question is withdrawn", follower.next(Answered).Withdrawn, true)
	home.kill()
	s.follow(s.find(away, c), 0).wantAnswer("unknown")
	s.wantNoLaunch()
}

func TestRepeatThatCannotBeSentIsStillUnknown(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	home, away := s.replica(), s.replica()
	c, _ := s.adopt(home, with(payment(), idempotent))
	home.kill()
	follower := s.follow(s.find(away, c), 0)
	receive(t, s.launched).fail(notSent(errors.New("the server does not start")))
	follower.wantAnswer("unknown")
}

// The log's compare-and-swap is the fence even for an owner that believes in its lease.
func TestClaimFencesALivingOwner(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	home, away := s.replica(), s.replica()
	c, zombie := s.adopt(home, with(payment(), idempotent))
	follower := s.follow(c, 0)
	follower.next(Opened)

	last, position, err := away.last(t.Context(), c.ID())
	s.ok(err)
	_, err = away.takeOver(t.Context(), c.ID(), last, position)
	s.ok(err)
	zombie.progress(1)
	receive(t, zombie.cancelled)
	receive(t, s.launched).reply("second")

	entries := follower.until(Replied)
	equal(t, "entries", kinds(entries), "retried replied")
	equal(t, "the answer", answerOf(entries[1].Message), "second")
	home.stop()
	away.stop()
	equal(t, "endings", len(s.endings), 1)
}

func TestServersOwnTaskIsFollowedAfterARestart(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	dir := t.TempDir()
	before := s.on(storetest.Open(t, store.Options{Dir: dir}))
	c, server := s.adopt(before, payment())
	server.emit(client.Event{Task: &client.Task{ID: "theirs", Status: client.TaskWorking}})
	server.ask("sure")
	asked := s.follow(c, 0).next(Asked)
	before.kill()

	follower := s.follow(s.find(s.on(storetest.Open(t, store.Options{Dir: dir})), c), asked.Seq)
	equal(t, "the old question is withdrawn", follower.next(Answered).Withdrawn, true)
	server = receive(t, s.launched)
	equal(t, "the task to follow", server.order.ServerTask, "theirs")
	server.ask("sure")
	if _, reused := follower.next(Asked).Questions["sure"]; reused {
		t.Fatal("a question's key was used twice")
	}
	server.reply("paid")
	follower.wantAnswer("paid")
}

func TestDrainWaitsForRunningCalls(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.alone()
	c, server := s.adopt(r, payment())
	s.begin(r, with(payment(), guarded)) // not worth waiting for
	race(2, func(i int) {
		if i == 0 {
			r.Drain(t.Context())
			return
		}
		poll(t.Context(), r.isDraining)
		server.reply("paid")
	})
	equal(t, "the answer", answerOf(s.state(c).Reply), "paid")
	if _, err := r.Begin(t.Context(), with(payment(), keyed)); !errors.Is(err, client.ErrNotSent) {
		t.Fatalf("a call after the drain: %v", err)
	}
}

func TestDrainEndsOrHandsOverTheRest(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	home, away := s.replica(), s.replica()
	plain, plainServer := s.adopt(home, payment())
	repeatable, _ := s.adopt(home, with(payment(), idempotent))
	held := s.begin(home, with(payment(), guarded))
	ticket := s.state(held).Ticket
	task, taskServer := s.adopt(home, payment())
	taskServer.emit(client.Event{Task: &client.Task{ID: "theirs"}})
	s.follow(task, 0).next(Tasked)

	late, cancel := context.WithCancel(t.Context())
	cancel()
	home.Drain(late)

	s.follow(plain, 0).wantAnswer("unknown")
	receive(t, plainServer.cancelled)
	receive(t, taskServer.closed)
	equal(t, "cancels of the server's task", len(taskServer.cancelled), 0)
	if _, err, _ := s.follow(repeatable, 1).pull(); !errors.Is(err, ErrStopping) {
		t.Fatalf("a follower of a call that was handed over: %v", err)
	}
	s.wantNoLaunch()

	// The drained replica still holds its lease, and is not waited for.
	s.find(away, repeatable)
	equal(t, "attempts used", receive(t, s.launched).order.Attempt, 1)
	equal(t, "the ticket", s.state(s.find(away, held)).Ticket, ticket)
}
