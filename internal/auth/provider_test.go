package auth

import (
	"encoding/base64"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/gateway"
)

var engineer = claims{subject: "42", audience: audience, groups: []string{"eng"}}

func teamOf(i *issuer) Config {
	return Config{
		OIDC: OIDC{Issuer: i.url, Audience: audience},
		Principals: map[string]Entry{
			"ci":            {Token: "ci-secret", Allow: []string{"*"}, Admin: true},
			"7":             {Allow: []string{"notes__*"}, Approves: true},
			"group:eng":     {Allow: []string{"files__*"}},
			"group:interns": {Deny: []string{"files__write"}},
		},
	}
}

// trusting returns an authenticator for the issuer's users, and its clock,
// which stands still unless the test moves it.
func trusting(t *testing.T, i *issuer) (*Authenticator, *time.Time) {
	now := time.Now()
	a := New(slog.New(slog.DiscardHandler))
	a.now = func() time.Time { return now }
	update(t, a, teamOf(i))
	return a, &now
}

func TestSubjectAndGroupsAreMerged(t *testing.T) {
	i := startIssuer(t)
	a, _ := trusting(t, i)
	token := i.token(claims{"7", audience, []string{"interns", "eng", "eng", "sales"}})
	p := wantAdmitted(t, a, token, "oidc:7")
	if !slices.Equal(p.Allow, []string{"notes__*", "files__*"}) || !slices.Equal(p.Deny, []string{"files__write"}) || !p.Approves || p.Admin {
		t.Errorf("got %+v", p)
	}
	if p != wantAdmitted(t, a, token, "oidc:7") {
		t.Error("the token was verified twice")
	}
	wantAdmitted(t, a, i.token(claims{"8", audience, "eng"}), "oidc:8")
}

func TestUserCannotPassForAnotherKindOfPrincipal(t *testing.T) {
	i := startIssuer(t)
	a, _ := trusting(t, i)
	for _, subject := range []string{"stranger", "ci", "group:eng", "eng", gateway.Local.Name} {
		wantDenied(t, a, i.token(claims{subject, audience, nil}), 403)
		if p := wantAdmitted(t, a, i.token(claims{subject, audience, "eng"}), "oidc:"+subject); p.Admin {
			t.Errorf("the subject %q became an admin", subject)
		}
	}
}

func TestInvalidTokensAreRefused(t *testing.T) {
	i, other := startIssuer(t), startIssuer(t)
	other.key.Store(i.key.Load())
	a, _ := trusting(t, i)
	parts := strings.Split(i.token(engineer), ".")
	for name, token := range map[string]string{
		"another audience":  i.token(claims{"42", "https://other.example", "eng"}),
		"another issuer":    other.token(engineer),
		"no subject":        i.token(claims{"", audience, "eng"}),
		"unreadable groups": i.token(claims{"7", audience, map[string]bool{"interns": true}}),
		"changed claims":    parts[0] + "." + strings.Split(i.token(engineer), ".")[1] + "." + parts[2],
		"unsigned":          base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".",
	} {
		t.Run(name, func(t *testing.T) { wantDenied(t, a, token, 401) })
	}
	if n := i.keyReads.Load(); n != 1 {
		t.Errorf("bad tokens caused %d fetches of the keys, want 1", n)
	}
}

func TestCachedTokenEndsWithItsExpiryOrItsEntry(t *testing.T) {
	i := startIssuer(t)
	a, now := trusting(t, i)
	token := i.token(engineer)
	wantAdmitted(t, a, token, "oidc:42")

	smaller := teamOf(i)
	delete(smaller.Principals, "group:eng")
	update(t, a, smaller)
	wantDenied(t, a, token, 403)

	update(t, a, teamOf(i))
	wantAdmitted(t, a, token, "oidc:42")
	*now = now.Add(2 * time.Hour)
	if got := wantDenied(t, a, token, 401).Message; got != errExpired.Error() {
		t.Errorf("message: %s", got)
	}
}

func TestKeyRotation(t *testing.T) {
	i := startIssuer(t)
	a, now := trusting(t, i)
	first, second := i.token(engineer), i.token(engineer)
	wantAdmitted(t, a, first, "oidc:42")

	i.rotate()
	*now = now.Add(fetchPause)
	third := i.token(engineer)
	wantAdmitted(t, a, i.token(engineer), "oidc:42")
	wantDenied(t, a, second, 401)

	i.rotate()
	*now = now.Add(keyLifetime)
	wantDenied(t, a, third, 401)
}

func TestProviderOutage(t *testing.T) {
	i := startIssuer(t)
	first, second := i.token(engineer), i.token(engineer)
	i.down.Store(true)
	a, now := trusting(t, i)
	wantAdmitted(t, a, "ci-secret", "ci")
	wantDenied(t, a, first, 503)

	i.down.Store(false)
	*now = now.Add(fetchPause)
	wantAdmitted(t, a, first, "oidc:42")

	i.down.Store(true)
	*now = now.Add(keyLifetime)
	wantAdmitted(t, a, second, "oidc:42")
}

func TestChallengeLeadsToTheIssuer(t *testing.T) {
	for audience, origin := range map[string]string{
		"https://public.example/mcp": "https://public.example",
		"api://tools":                "http://tools.example",
	} {
		a := configured(t, Config{OIDC: OIDC{Issuer: "https://login.example", Audience: audience}})
		location := origin + MetadataPath + "/mcp"
		if got := wantDenied(t, a, "", 401).Challenge; !strings.HasSuffix(got, `resource_metadata="`+location+`"`) {
			t.Errorf("challenge: %s", got)
		}
		w := httptest.NewRecorder()
		a.ServeMetadata(w, httptest.NewRequest(http.MethodGet, location, nil))
		want := `{"resource":"` + origin + `/mcp","authorization_servers":["https://login.example"],"bearer_methods_supported":["header"]}`
		if w.Body.String() != want {
			t.Errorf("metadata: %s", w.Body)
		}
	}
	w := httptest.NewRecorder()
	configured(t, Config{}).ServeMetadata(w, httptest.NewRequest(http.MethodGet, MetadataPath, nil))
	if w.Code != http.StatusNotFound {
		t.Errorf("without OIDC: HTTP %d", w.Code)
	}
}

func TestCacheIsBounded(t *testing.T) {
	var c cache
	for n := range maxCachedTokens + 10 {
		c.put(digestOf(strconv.Itoa(n)), gateway.Local, time.Now().Add(time.Hour))
	}
	if len(c.verdicts) > maxCachedTokens {
		t.Fatalf("%d tokens are cached", len(c.verdicts))
	}
}
