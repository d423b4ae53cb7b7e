package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/holdfast-mcp/holdfast/gateway"
)

func configured(t testing.TB, config Config) *Authenticator {
	t.Helper()
	a := New(slog.New(slog.DiscardHandler))
	update(t, a, config)
	return a
}

func update(t testing.TB, a *Authenticator, config Config) {
	t.Helper()
	if err := a.Update(config); err != nil {
		t.Fatal(err)
	}
}

func requestWith(authorization ...string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "http://tools.example/mcp", nil)
	r.Header["Authorization"] = authorization
	return r
}

func wantAdmitted(t *testing.T, a *Authenticator, token, name string) *gateway.Principal {
	t.Helper()
	p, err := a.Authenticate(requestWith("Bearer "+token), "", nil)
	if err != nil || p.Name != name {
		t.Fatalf("got %+v, %v; want the principal %q", p, err, name)
	}
	return p
}

func wantDenied(t *testing.T, a *Authenticator, token string, status int) gateway.Denial {
	t.Helper()
	p, err := a.Authenticate(requestWith("Bearer "+token), "", nil)
	denial, ok := errors.AsType[*gateway.Denial](err)
	if p != nil || !ok || denial.Status != status {
		t.Fatalf("got %+v, %#v; want HTTP %d", p, err, status)
	}
	if token != "" && strings.Contains(denial.Message+denial.Challenge, token) {
		t.Fatalf("the denial repeats the token: %+v", denial)
	}
	return *denial
}

func TestStaticTokens(t *testing.T) {
	token, hash := NewToken()
	a := configured(t, Config{Principals: map[string]Entry{
		"ci":     {Token: "plain-secret", Allow: []string{"*"}, Admin: true},
		"reader": {TokenHash: hash},
	}})
	if p := wantAdmitted(t, a, "plain-secret", "ci"); !p.Admin || p != wantAdmitted(t, a, "plain-secret", "ci") {
		t.Errorf("want the same admin each time, got %+v", p)
	}
	wantAdmitted(t, a, token, "reader")
	for _, guess := range []string{hash, "plain-secre", "plain-secret2", "x.y.z", strings.Repeat("x", maxTokenBytes+1)} {
		if got := wantDenied(t, a, guess, 401).Challenge; got != `Bearer realm="holdfast", error="invalid_token"` {
			t.Errorf("challenge: %s", got)
		}
	}
	if got := wantDenied(t, a, "", 401).Challenge; got != `Bearer realm="holdfast"` {
		t.Errorf("challenge with no token: %s", got)
	}
}

func TestAuthorizationHeader(t *testing.T) {
	a := configured(t, Config{Principals: map[string]Entry{"ci": {Token: "secret"}}})
	for header, want := range map[string]bool{
		"bearer secret": true, "BEARER  secret": true,
		"secret": false, "Basic secret": false, "Bearersecret": false, "Bearer secret\nBearer secret": false,
	} {
		if _, err := a.Authenticate(requestWith(strings.Split(header, "\n")...), "", nil); (err == nil) != want {
			t.Errorf("%q: %v", header, err)
		}
	}
}

type fixedSecrets struct{}

func (fixedSecrets) Secret(_ context.Context, name string) ([]byte, error) {
	sum := sha256.Sum256([]byte(name))
	return sum[:], nil
}

func TestOwnerTokenWorksOnlyWithoutPrincipals(t *testing.T) {
	owner, err := OwnerToken(t.Context(), fixedSecrets{})
	if err != nil {
		t.Fatal(err)
	}
	a := configured(t, Config{})
	wantDenied(t, a, owner, 401)
	update(t, a, Config{OwnerToken: owner})
	wantAdmitted(t, a, owner, gateway.Local.Name)
	update(t, a, Config{OwnerToken: owner, Principals: map[string]Entry{"ci": {Token: "secret"}}})
	wantDenied(t, a, owner, 401)
}

func TestBadConfigChangesNothing(t *testing.T) {
	const secret = "s3cret"
	_, hash := NewToken()
	one := func(name string, entry Entry) Config { return Config{Principals: map[string]Entry{name: entry}} }
	for name, config := range map[string]Config{
		"the local user's name": one(gateway.Local.Name, Entry{Token: secret}),
		"an OIDC user's name":   one("oidc:42", Entry{Token: secret}),
		"a group with a token":  one("group:eng", Entry{Token: secret}),
		"no way to log in":      one("reader", Entry{}),
		"token and hash":        one("reader", Entry{Token: secret, TokenHash: hash}),
		"a token as the hash":   one("reader", Entry{TokenHash: secret}),
		"a short hash":          one("reader", Entry{TokenHash: hash[:len(hash)-2]}),
		"a shared token":        {Principals: map[string]Entry{"ci": {Token: secret}, "reader": {Token: secret}}},
		"no audience":           {OIDC: OIDC{Issuer: "https://login.example"}},
		"an issuer without TLS": {OIDC: OIDC{Issuer: "http://login.example", Audience: "tools"}},
	} {
		t.Run(name, func(t *testing.T) {
			a := configured(t, one("ci", Entry{Token: "before"}))
			if err := a.Update(config); err == nil || strings.Contains(err.Error(), secret) {
				t.Fatalf("want an error without the token, got %v", err)
			}
			wantAdmitted(t, a, "before", "ci")
		})
	}
}

func BenchmarkStaticToken(b *testing.B) {
	token, hash := NewToken()
	a := configured(b, Config{Principals: map[string]Entry{"ci": {TokenHash: hash}}})
	r := requestWith("Bearer " + token)
	for b.Loop() {
		if _, err := a.Authenticate(r, "tools/call", nil); err != nil {
			b.Fatal(err)
		}
	}
}
