package oauth

import (
	"context"
	"errors"
	"net/http"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/oauthtest"
)

func TestFiftyCallersWithOneExpiredTokenCauseOneRefresh(t *testing.T) {
	withSite(t, func(_ *testing.T, s *site) {
		processes := []*Credentials{s.loggedIn(), s.credentials(Config{}), s.credentials(Config{})}
		s.override("/token", func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second) // until every caller is waiting
			s.ServeHTTP(w, r)
		})
		time.Sleep(oauthtest.TokenLifetime)
		s.crowd(nil, processes...)
		s.wantCount("refresh_token", 1)

		s.ForgetAccessTokens()
		s.crowd(nil, processes...)
		s.wantCount("refresh_token", 2)
	})
}

func TestFiftyCallersOpenOneBrowser(t *testing.T) {
	withSite(t, func(_ *testing.T, s *site) {
		s.crowd(nil, s.credentials(Config{Authorize: s.consent}), s.credentials(Config{Authorize: s.consent}))
		s.wantCount("/authorize", 1)
	})
}

func TestPersonWhoDeclinesIsAskedOnce(t *testing.T) {
	withSite(t, func(_ *testing.T, s *site) {
		s.crowd(client.ErrNeedsLogin, s.credentials(Config{Authorize: func(ctx context.Context, authURL string) (string, error) {
			_, _ = s.consent(ctx, authURL)
			return "", errors.New("closed the tab")
		}}))
		s.wantCount("/authorize", 1)
	})
}

func TestRefreshOutlivesItsCaller(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		c := s.loggedIn()
		time.Sleep(oauthtest.TokenLifetime)
		ctx, giveUp := context.WithCancel(t.Context())
		s.override("/token", func(w http.ResponseWriter, r *http.Request) {
			s.ServeHTTP(w, r)
			giveUp()
			time.Sleep(time.Second)
		})
		_, _ = c.Token(ctx)
		must(t, s.request(s.credentials(Config{})))
		s.wantCount("refresh_token", 1)
	})
}

func TestIssuerOutageKeepsTheLogin(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		c := s.loggedIn()
		var attempts atomic.Int64
		s.override("/token", func(w http.ResponseWriter, _ *http.Request) {
			attempts.Add(1)
			w.WriteHeader(http.StatusBadGateway)
		})
		time.Sleep(oauthtest.TokenLifetime - time.Minute)
		s.crowd(nil, c) // the old token still works
		time.Sleep(time.Minute)
		s.crowd(ErrUnavailable, c)
		if n := attempts.Load(); n != 2 {
			t.Errorf("two crowds made %d attempts", n)
		}
		s.overrides.Clear()
		time.Sleep(recheckAfter)
		must(t, s.request(c))
	})
}

func TestEndedLoginNeedsAnother(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		c := s.loggedIn()
		s.ForgetRefreshTokens()
		time.Sleep(oauthtest.TokenLifetime)
		s.crowd(client.ErrNeedsLogin, c)
		s.wantCount("refresh_token", 1)
		must(t, s.logIn(s.credentials(Config{})))
		must(t, s.request(c))
		s.wantCount("/register", 1)
	})
}

func TestServerThatRefusesEveryTokenCausesNoLoop(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		s.answer("/mcp", http.StatusUnauthorized, "")
		wantError(t, s.request(s.credentials(Config{Authorize: s.consent})), client.ErrNeedsLogin)
		s.wantCount("/authorize", 1)
		s.wantCount("refresh_token", 1)
	})
}

func TestStepUpKeepsEarlierScopes(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		c := s.loggedIn()
		s.Demand("write")
		wantError(t, s.request(c), client.ErrNeedsLogin)
		s.Demand("read")
		must(t, s.request(c))

		other := s.credentials(Config{})
		must(t, s.logIn(other))
		l, err := other.load(t.Context())
		must(t, err)
		if !slices.Equal(l.Grant.Scopes, []string{"read", "write"}) {
			t.Errorf("scopes: %v", l.Grant.Scopes)
		}
		s.Demand("write")
		must(t, s.request(c))
	})
}

func TestClientCredentials(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		config := Config{ClientCredentials: true, Client: Client{ID: oauthtest.ClientID, Secret: oauthtest.ClientSecret}}
		c := s.credentials(config)
		s.crowd(nil, c)
		time.Sleep(oauthtest.TokenLifetime)
		s.crowd(nil, c)
		s.wantCount("client_credentials", 2)

		config.Principal, config.Client.Secret = "other", "wrong secret"
		wantError(t, s.request(s.credentials(config)), ErrRefused)
	})
}

func TestLoginsAreApart(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		s.loggedIn()
		for _, config := range []Config{{Principal: "reader"}, {URL: "https://other.example.com/mcp"}} {
			wantError(t, s.request(s.credentials(config)), client.ErrNeedsLogin)
		}
	})
}

func TestLogoutRevokesEverywhere(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		here, there := s.loggedIn(), s.credentials(Config{})
		tokenHere, _ := here.Token(t.Context())
		tokenThere, _ := there.Token(t.Context())
		must(t, here.Logout(t.Context()))
		<-tokenHere.Revoked
		time.Sleep(recheckAfter)
		wantError(t, s.request(there), client.ErrNeedsLogin)
		<-tokenThere.Revoked
		s.wantCount("/revoke", 1)
	})
}

func TestStoredLogin(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		path := s.store.(Dir).path(s.loggedIn().key)
		if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Fatalf("%v, %v", info, err)
		}
		for content, want := range map[string]error{`{"format":2,"grant":"secret"}`: ErrUnsupported, `{"secret`: ErrMalformed} {
			must(t, os.WriteFile(path, []byte(content), 0o600))
			c := s.credentials(Config{})
			wantError(t, s.request(c), want)
			must(t, c.Logout(t.Context()))
			wantError(t, s.request(c), client.ErrNeedsLogin)
		}
	})
}
