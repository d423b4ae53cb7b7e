package calls

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/store/storetest"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

func TestKeyRunsOnceUnderARace(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	replicas := []replica{s.replica(), s.replica(), s.replica()}
	calls := make([]*Call, 12)
	race(len(calls), func(i int) {
		var err error
		if calls[i], err = replicas[i%3].Begin(t.Context(), with(payment(), keyed)); err != nil {
			t.Error(err)
		}
	})
	server := receive(t, s.launched)
	server.progress(1)
	server.reply("paid")
	receive(t, s.endings)
	calls[1] = s.begin(s.replica(), with(payment(), keyed)) // one that comes after the end
	for _, c := range calls {
		equal(t, "id", c.ID(), calls[0].ID())
		equal(t, "entries", kinds(s.follow(c, 0).until(Replied)), "opened notified replied")
	}
	s.wantNoLaunch()
	equal(t, "further endings", len(s.endings), 0)
}

func TestKeyBelongsToOnePrincipalAndOneCall(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.alone()
	first := s.begin(r, with(payment(), keyed))
	receive(t, s.launched)
	for name, edit := range map[string]func(*Spec){
		"tool":      func(s *Spec) { s.Tool = "refund" },
		"server":    func(s *Spec) { s.Server = "other" },
		"arguments": func(s *Spec) { s.Arguments = wire.Raw(`{"cents":101}`) },
		"long key":  func(s *Spec) { s.Key = strings.Repeat("k", maxKey+1) },
	} {
		if _, err := r.Begin(t.Context(), with(payment(), keyed, edit)); !errors.Is(err, client.ErrNotSent) {
			t.Errorf("%s: %v", name, err)
		}
	}
	s.wantNoLaunch()
	if s.begin(r, with(payment(), keyed, func(s *Spec) { s.Principal = "reader" })).ID() == first.ID() {
		t.Fatal("joined another principal's call")
	}
}

func TestOnlyNotSentFreesAKey(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.alone()
	c := s.begin(r, with(payment(), keyed))
	receive(t, s.launched).fail(notSent(errors.New("down")))
	s.follow(c, 0).wantAnswer("not_sent")

	other := with(payment(), keyed, func(s *Spec) { s.Tool = "refund" })
	c = s.begin(r, other)
	receive(t, s.launched).fail(unknown(errors.New("died")))
	s.follow(c, 0).wantAnswer("unknown")

	s.follow(s.begin(r, other), 0).wantAnswer("unknown")
	s.wantNoLaunch()
}

// A key outlives its log after a power cut, or when the retention is short.
func TestKeyWithoutItsLogIsUnknown(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.on(storetest.Open(t, store.Options{Retention: time.Second}))
	s.begin(r, with(payment(), keyed))
	receive(t, s.launched).reply("paid")
	receive(t, s.endings)
	s.outlastRetention(r)
	s.outlastRetention(r)
	if _, err := r.Begin(t.Context(), with(payment(), keyed)); !errors.Is(err, client.ErrUnknown) {
		t.Fatal(err)
	}
	s.wantNoLaunch()
}

func TestDigest(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		a, b string
		same bool
	}{
		{`{"a":1,"b":{"y":2,"x":[3]}}`, ` { "b": {"x":[3], "y":2}, "a":1 }`, true},
		{`{"a":"é"}`, `{"\u0061":"\u00e9"}`, true},
		{``, `{}`, true},
		{`{"n":9007199254740992}`, `{"n":9007199254740993}`, false},
		{`{"n":0.10000000000000000001}`, `{"n":0.10000000000000000002}`, false},
		{`{"a":"\ud83d"}`, `{"a":"\ud83e"}`, false},
		{`{"a":[1,2]}`, `{"a":[2,1]}`, false},
	} {
		if same := Digest(wire.Raw(test.a)) == Digest(wire.Raw(test.b)); same != test.same {
			t.Errorf("%s and %s: same is %v", test.a, test.b, same)
		}
	}
}

func TestClaimOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	replicas := []replica{s.replica(), s.replica()}
	won := make(chan int, 8)
	race(8, func(i int) {
		if first, err := replicas[i%2].ClaimOnce(t.Context(), "state", patience); err != nil {
			t.Error(err)
		} else if first {
			won <- i
		}
	})
	equal(t, "winners", len(won), 1)
}

func TestSubstitute(t *testing.T) {
	t.Parallel()
	result := Substitute("tools/call", notSent(errors.New("the server is down")))
	equal(t, "outcome", answerOf(result), "not_sent")
	equal(t, "isError", string(result.Body.Get("isError")), "true")
	if text := string(result.Body.Get("content")); !strings.Contains(text, "the server is down") || !strings.Contains(text, "try again") {
		t.Fatal(text)
	}
	for key, advice := range map[string]string{"": "Do not simply repeat", "order-7": "same idempotency key"} {
		if m := Substitute("tools/call", LostTrack(Spec{Key: key}, ErrStopping)); answerOf(m) != "unknown" || !strings.Contains(string(m.RawBody()), advice) {
			t.Fatalf("with the key %q: %s", key, m.RawBody())
		}
	}
	failure := Substitute("prompts/get", errors.New("not sent, says some text")).Err()
	equal(t, "code", failure.Code, wire.CodeUnknown)
	equal(t, "data", string(failure.Data), `{"holdfast/outcome":"unknown"}`)
}
