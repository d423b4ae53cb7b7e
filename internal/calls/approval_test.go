package calls

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

func everyone(Approval) bool { return true }

func (s *site) approve(r replica, ticket string) *Call {
	s.Helper()
	c, err := r.Decide(s.Context(), ticket, Verdict{Approve: true}, everyone)
	s.ok(err)
	return c
}

func (s *site) wantRefused(r replica, ticket string, may func(Approval) bool) {
	s.Helper()
	if _, err := r.Decide(s.Context(), ticket, Verdict{Approve: true}, may); err != ErrNoTicket { //nolint:errorlint // the very same error
		s.Fatalf("want the uniform refusal, got %v", err)
	}
	s.wantNoLaunch()
}

func TestTicketIsUsedOnceUnderARace(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	decided := make(chan Verdict, 12)
	s.options.OnDecision = func(_ Spec, v Verdict) { decided <- v }
	replicas := []replica{s.replica(), s.replica(), s.replica()}
	follower := s.follow(s.begin(replicas[0], with(payment(), guarded, reporting)), 0)
	ticket := follower.next(Held).Ticket
	if text := follower.next(Notified).Message.Body.Text("message"); !strings.Contains(text, ticket) {
		t.Fatalf("progress does not name the ticket: %s", text)
	}
	s.wantRefused(replicas[1], ticket, func(Approval) bool { return false })
	s.wantRefused(replicas[1], strings.Repeat("A", 26), everyone)

	race(12, func(i int) {
		if _, err := replicas[i%3].Decide(t.Context(), ticket, Verdict{Approve: true}, everyone); err != nil && !errors.Is(err, ErrNoTicket) {
			t.Error(err)
		}
	})
	equal(t, "verdicts accepted", len(decided), 1)
	server := receive(t, s.launched)
	equal(t, "approved", server.order.Approved, true)
	server.reply("paid")
	follower.wantAnswer("paid")
	s.wantRefused(replicas[0], ticket, everyone)
}

func TestHeldCallSurvivesItsReplicaAndAnApprovedOneIsNotRepeated(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	first, second, third := s.replica(), s.replica(), s.replica()
	c := s.begin(first, with(payment(), guarded, idempotent))
	ticket := s.state(c).Ticket
	first.kill()

	approvals, err := second.Approvals(t.Context())
	if err != nil || len(approvals) != 1 || approvals[0].Ticket != ticket {
		t.Fatalf("got %v, %v", approvals, err)
	}
	s.wantNoLaunch()
	s.approve(third, ticket)
	order := receive(t, s.launched).order
	equal(t, "arguments", order.Arguments, approvals[0].Arguments)
	equal(t, "principal", order.Principal, "writer")

	second.kill()
	s.follow(s.find(third, c), 0).wantAnswer("unknown")
	s.wantNoLaunch()
}

// After a power cut the log may still say held, though the call was approved and ran.
func TestUsedTicketOutweighsALogThatSaysHeld(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	home, away := s.replica(), s.replica()
	c := s.begin(home, with(payment(), guarded))
	ticket := s.state(c).Ticket
	s.ok(c.local.writeTicket(t.Context(), ticket, true))
	home.kill()
	s.wantRefused(away, ticket, everyone)
	s.follow(s.find(away, c), 0).wantAnswer("unknown")
}

func TestRejectionIsNotSentWithTheReason(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.alone()
	ticket := s.state(s.begin(r, with(payment(), guarded))).Ticket
	c, err := r.Decide(t.Context(), ticket, Verdict{Reason: "wrong account"}, everyone)
	s.ok(err)
	text := string(s.follow(c, 0).wantAnswer("not_sent").Message.RawBody())
	if !strings.Contains(text, "wrong account") || strings.Contains(text, "safe to try again") {
		t.Fatal(text)
	}
	s.wantRefused(r, ticket, everyone)
}

func TestCancelAndDepartureVoidATicket(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	home, away := s.replica(), s.replica()
	cancelled, left := s.begin(home, with(payment(), guarded)), s.begin(home, with(payment(), guarded, inSession))
	tickets := []string{s.state(cancelled).Ticket, s.state(left).Ticket}
	s.ok(s.find(away, cancelled).Cancel(t.Context(), ""))
	home.kill()
	s.ok(away.EndSession(t.Context(), "writer", "session"))
	for _, ticket := range tickets {
		s.wantRefused(away, ticket, everyone)
	}
	equal(t, "outcome", receive(t, s.endings).Outcome, client.NotSent)
}

func TestHeldCallsAreBounded(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.alone()
	var held *Call
	for range maxHeld {
		held = r.Adopt(with(payment(), guarded), newPuppet(), client.Event{}, false)
	}
	if _, err := r.Begin(t.Context(), with(payment(), guarded)); !errors.Is(err, errTooManyHeld) {
		t.Fatal(err)
	}
	s.begin(r, with(payment(), guarded, func(s *Spec) { s.Principal = "reader" }))
	s.ok(held.Cancel(t.Context(), ""))
	poll(t.Context(), func() bool { return r.owner(held.ID()) == nil })
	s.begin(r, with(payment(), guarded))
}

func TestTicketExpires(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.options.ApprovalTimeout = time.Millisecond
	r := s.alone()
	follower := s.follow(s.begin(r, with(payment(), guarded)), 0)
	ticket := follower.next(Held).Ticket
	follower.wantAnswer("not_sent")
	s.wantRefused(r, ticket, everyone)
}

func TestSuspendedCallResumesOnAnotherReplica(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	home, away := s.replica(), s.replica()
	tool := newPuppet()
	c := home.Adopt(payment(), tool, client.Event{}, false)
	tool.fail(&Suspension{State: wire.Raw(`{"step":2}`), Summary: "pay 100"})
	ticket := s.follow(c, 0).next(Held).Ticket
	home.kill()

	c, err := away.Decide(t.Context(), ticket, Verdict{Reason: "too much"}, func(a Approval) bool { return a.Summary == "pay 100" })
	s.ok(err)
	tool = receive(t, s.launched)
	equal(t, "resumption", *tool.order.Resume, Resumption{State: wire.Raw(`{"step":2}`), Reason: "too much"})
	tool.reply("rolled back")
	s.follow(c, 0).wantAnswer("rolled back")
}

func TestVerdictThatReachesAStoppedOwnerSparesTheTicket(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	home, other := s.replica(), s.replica()
	c := s.begin(home, with(payment(), guarded))
	approval := decision{ID: "first", Ticket: s.state(c).Ticket, Verdict: Verdict{Approve: true}}
	home.Drain(t.Context())
	equal(t, "the stopped owner's answer", c.local.obey(t.Context(), command{Action: actionDecide, Decision: approval}), ErrStopping)

	_, err := other.Decide(t.Context(), approval.Ticket, approval.Verdict, func(Approval) bool { return true })
	s.ok(err)
	receive(t, s.launched)
	s.wantNoLaunch()
}
