package calls

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

var yes = client.Answer{Result: wire.Raw(`{"action":"accept"}`)}

func TestAnswersReachTheOwnerFromAnyReplica(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	home, away := s.replica(), s.replica()
	c, server := s.adopt(home, payment())
	remote := s.find(away, c)
	follower := s.follow(remote, 0)
	server.ask("name", "sure")
	follower.next(Asked)
	equal(t, "status", s.state(remote).Status, client.TaskInputRequired)

	s.ok(remote.Answer(t.Context(), client.Answers{"name": yes, "never asked": yes}))
	s.ok(remote.Answer(t.Context(), client.Answers{"name": yes}))
	equal(t, "answers", receive(t, server.answers), client.Answers{"name": yes})
	equal(t, "further answers", len(server.answers), 0)
	equal(t, "open questions", slices.Collect(maps.Keys(s.state(remote).Questions)), []string{"sure"})

	server.emit(client.Event{Notification: wire.NewNotification(wire.Cancelled, wire.Object{{Name: "requestId", Value: wire.Quote("sure")}})})
	server.ask("name")
	entries := follower.until(Asked)
	equal(t, "withdrawn", entries[1].Keys, []string{"sure"})
	again := slices.Collect(maps.Keys(entries[2].Questions))[0]
	if again == "name" {
		t.Fatal("a question's key was used twice")
	}
	s.ok(remote.Answer(t.Context(), client.Answers{again: yes}))
	equal(t, "answers under the server's key", receive(t, server.answers), client.Answers{"name": yes})
	equal(t, "status", s.state(remote).Status, client.TaskWorking)
}

func TestCancelFindsTheCallByItsRequest(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	home, away := s.replica(), s.replica()
	c, server := s.adopt(home, with(payment(), inSession))
	for _, r := range []struct{ principal, session, id string }{{"stranger", "session", "1"}, {"writer", "other", "1"}, {"writer", "session", `"1"`}} {
		if _, err := away.FindRequest(t.Context(), r.principal, r.session, wire.Raw(r.id)); !errors.Is(err, ErrNotFound) {
			t.Fatalf("%v: %v", r, err)
		}
	}
	found, err := away.FindRequest(t.Context(), "writer", "session", wire.Raw("1"))
	s.ok(err)
	s.ok(found.Cancel(t.Context(), "bored"))
	equal(t, "reason", receive(t, server.cancelled), "bored")
	s.follow(c, 0).next(Cancelled)
	equal(t, "cancelled", receive(t, s.endings).Cancelled, true)
	s.ok(found.Cancel(t.Context(), "again"))
}

func TestDepartureSparesTasksAndKeyedCalls(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	home, away := s.replica(), s.replica()
	_, plainServer := s.adopt(home, with(payment(), inSession))
	task, _ := s.adopt(home, with(payment(), inSession))
	s.ok(task.MakeTask(t.Context()))
	bystander, _ := s.adopt(home, with(payment(), inSession, func(s *Spec) { s.Principal = "reader" }))
	keyedCall, keyedServer := s.begin(home, with(payment(), inSession, keyed)), receive(t, s.launched)
	keyedServer.ask("sure")
	s.follow(keyedCall, 0).next(Asked)

	s.ok(away.EndSession(t.Context(), "writer", "session"))
	receive(t, plainServer.cancelled)
	if receive(t, keyedServer.answers)["sure"].Error == nil {
		t.Fatal("the question did not fail")
	}
	for _, c := range []*Call{task, bystander, keyedCall} {
		equal(t, "status", s.state(c).Status, client.TaskWorking)
	}
}

func TestTasksAreListedByPrincipal(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	home, away := s.replica(), s.replica()
	running, _ := s.adopt(home, with(payment(), func(s *Spec) { s.Principal = "reader" }))
	s.ok(s.find(away, running).MakeTask(t.Context()))
	finished, server := s.adopt(home, payment())
	server.reply("paid")
	receive(t, s.endings)
	s.ok(finished.MakeTask(t.Context())) // the answer can beat the decision to make a task
	s.adopt(home, payment())

	state := s.state(s.find(away, finished))
	equal(t, "the finished task", []any{state.IsTask, answerOf(state.Reply)}, []any{true, "paid"})
	for principal, want := range map[string][]string{"": {finished.ID(), running.ID()}, "reader": {running.ID()}, "stranger": nil} {
		tasks, err := away.Tasks(t.Context(), principal)
		s.ok(err)
		var ids []string
		for _, task := range tasks {
			ids = append(ids, task.ID)
		}
		equal(t, "tasks of "+principal, ids, want)
	}
}

func TestCutIsReportedOnceOnAnyReplica(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	home, away := s.replica(), s.replica()
	await := func(r replica, cuts int64) {
		for r.cuts.count.Load() != cuts {
			s.ok(pause(t.Context(), drainPoll))
		}
	}
	s.adopt(away, payment()) // a round trip, after which its subscriptions are in place
	home.MarkCut(payment())
	await(away, 1)
	equal(t, "other arguments", away.WasCut(with(payment(), func(s *Spec) { s.Arguments = nil })), false)
	equal(t, "another principal", away.WasCut(with(payment(), func(s *Spec) { s.Principal = "reader" })), false)
	equal(t, "the re-issue", away.WasCut(payment()), true)
	equal(t, "the next call", away.WasCut(payment()), false)
	await(home, 0)
}

func TestTaskThatItsServerCancelsIsCancelled(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.alone()
	task, server := s.adopt(r, payment())
	s.ok(task.MakeTask(t.Context()))
	server.fail(unknown(client.ErrTaskCancelled))
	s.follow(task, 0).next(Cancelled)
	equal(t, "status", s.state(task).Status, client.TaskCancelled)

	plain, server := s.adopt(r, payment())
	server.fail(unknown(client.ErrTaskCancelled))
	s.follow(plain, 0).wantAnswer("unknown")
}
