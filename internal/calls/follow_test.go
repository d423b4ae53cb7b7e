package calls

import (
	"errors"
	"strings"
	"testing"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/store/storetest"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

func TestEveryReplicaResumesFromEveryEntry(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	home, away := s.replica(), s.replica()
	c, server := s.adopt(home, payment())
	live := s.follow(s.find(away, c), 0)
	for n := range 5 {
		server.progress(n)
		live.next(Notified)
	}
	server.reply("paid")
	last := live.wantAnswer("paid").Seq
	receive(t, s.endings)

	for _, handle := range []*Call{c, s.find(home, c), s.find(away, c)} {
		for after := range last + 1 {
			want := after + 1
			for e, err := range handle.Follow(t.Context(), after) {
				if err != nil || e.Seq != want || !e.Stored || e.Skipped != 0 {
					t.Fatalf("after %d: got %+v, %v, want entry %d", after, e, err, want)
				}
				want++
			}
			equal(t, "the end", want, last+1)
		}
		if _, err, _ := s.follow(handle, last+1).pull(); !errors.Is(err, ErrFuture) {
			t.Fatalf("from the future: %v", err)
		}
	}
}

func TestForeignCallLooksUnknown(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	home, away := s.replica(), s.replica()
	c, _ := s.adopt(home, with(payment(), idempotent))
	check := func(r replica) {
		for _, id := range []string{c.ID(), strings.Repeat("A", 26), "", "call/>"} {
			if _, err := r.Find(t.Context(), "stranger", id); err != ErrNotFound { //nolint:errorlint // the very same error
				t.Fatalf("%q: %v", id, err)
			}
		}
	}
	check(home)
	check(away)
	home.kill()
	check(away)
	s.wantNoLaunch()
}

func TestSlowFollowerLosesOnlyProgress(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.options.StreamBytes = func() int { return 16 << 10 }
	r := s.alone()
	c, server := s.adopt(r, payment())
	slow := s.follow(c, 0)
	slow.next(Opened)

	const reports = 2000
	for n := range reports {
		if server.progress(n); n == 10 {
			server.ask("sure")
		}
	}
	server.reply("paid")
	receive(t, s.endings)

	entries := slow.until(Replied)
	equal(t, "entries", kinds(entries), "asked notified replied")
	skipped := 0
	for _, e := range entries {
		skipped += e.Skipped
	}
	equal(t, "reports seen or skipped", len(entries)-2+skipped, reports)
	if skipped < reports*9/10 {
		t.Fatalf("only %d reports left memory", skipped)
	}

	// One that resumes is not slow, and gets everything.
	equal(t, "entries on resuming", len(s.follow(c, 1).until(Replied)), reports+2)
	last, err := r.log(c.ID()).Last(t.Context())
	if err != nil || last.Seq > reports/2 {
		t.Fatalf("%d reports took %d writes (%v)", reports, last.Seq, err)
	}
}

func TestStoredMessagesAreFaithful(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.alone()
	odd := `{"big":12345678901234567890123,"half":"\ud83d","esc":"\u0041<","twice":1,"twice":2}`
	c, server := s.adopt(r, with(payment(), func(s *Spec) { s.Arguments = wire.Raw(odd) }))
	body := `{"odd":` + odd + `,"deep":` + strings.Repeat("[", 9990) + strings.Repeat("]", 9990) + `,"large":"` + strings.Repeat("x", 3<<20) + `"}`
	server.emit(client.Event{Reply: wire.Reply(wire.Raw("1"), wire.Result, wire.Raw(body))})
	receive(t, s.endings)

	stored, _, err := r.last(t.Context(), c.ID())
	s.ok(err)
	if string(stored.Reply.RawBody()) != body {
		t.Fatal("the reply changed in the store")
	}
	spec, err := r.readSpec(t.Context(), c.ID())
	s.ok(err)
	equal(t, "arguments", string(spec.Arguments), odd)
}

func TestCallInMemoryTouchesNoStoreUntilAsked(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	home, away := s.replica(), s.replica()
	server := newPuppet()
	c := home.Adopt(payment(), server, client.Event{}, false)
	server.progress(1)
	equal(t, "stored", s.follow(c, 0).next(Notified).Stored, false)
	if _, err := away.Find(t.Context(), "writer", c.ID()); !errors.Is(err, ErrNotFound) {
		t.Fatalf("found elsewhere: %v", err)
	}
	s.ok(c.Store(t.Context()))
	server.reply("paid")
	equal(t, "entries", kinds(s.follow(s.find(away, c), 0).until(Replied)), "opened notified replied")
}

func TestCallFinishesThroughAnOutageAndIsStoredAfter(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.replica()
	c, server := s.adopt(r, payment())
	s.nats.Stop(0)
	server.reply("paid")
	equal(t, "stored", s.follow(c, 1).wantAnswer("paid").Stored, false)

	s.nats.Start(0)
	receive(t, s.endings)
	s.follow(s.find(s.replica(), c), 1).wantAnswer("paid")
}

func TestFullStoreRefusesKeysAndLetsRunningCallsFinish(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.on(storetest.Open(t, store.Options{MaxBytes: 4 << 20}))
	task, server := s.adopt(r, payment())
	s.ok(task.MakeTask(t.Context()))
	large := with(payment(), func(s *Spec) { s.Arguments = wire.Quote(strings.Repeat("x", 4<<20)) })

	if _, err := r.Begin(t.Context(), with(large, keyed)); !errors.Is(err, client.ErrNotSent) || !errors.Is(err, store.ErrFull) {
		t.Fatalf("a keyed call got %v", err)
	}
	s.wantNoLaunch()

	unstored := newPuppet()
	c := r.Adopt(large, unstored, client.Event{}, true)
	if err := c.MakeTask(t.Context()); !errors.Is(err, store.ErrFull) {
		t.Fatalf("making a task: %v", err)
	}
	unstored.reply("paid")
	equal(t, "stored", s.follow(c, 0).wantAnswer("paid").Stored, false)
	receive(t, s.endings)

	server.reply(strings.Repeat("x", 4<<20))
	receive(t, s.endings)
	stored, _, err := r.last(t.Context(), task.ID())
	s.ok(err)
	equal(t, "the stored ending of a result that does not fit", answerOf(stored.Reply), "unknown")
}

func TestNewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	_, err := decodeRecord([]byte(`{"format":2,"summary":[]}`))
	if err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Fatal(err)
	}
}
