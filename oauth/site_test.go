package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/holdfast-mcp/holdfast/internal/oauthtest"
)

const (
	origin      = "https://example.com"
	redirectURL = "http://127.0.0.1:7777/callback"
)

// A site is a protected server and its issuer, on an in-memory network that
// takes every request, whatever its host.
type site struct {
	*oauthtest.Issuer
	t         *testing.T
	transport http.RoundTripper
	store     Store
	overrides sync.Map // path → http.HandlerFunc
}

// withSite runs test on a fake clock.
func withSite(t *testing.T, test func(*testing.T, *site)) {
	synctest.Test(t, func(t *testing.T) {
		s := &site{t: t, store: Dir(t.TempDir())}
		s.Issuer = oauthtest.New(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		s.transport = httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if override, ok := s.overrides.Load(r.URL.Path); ok {
				override.(http.HandlerFunc)(w, r)
			} else {
				s.ServeHTTP(w, r)
			}
		})).Client().Transport
		test(t, s)
	})
}

func (s *site) override(path string, handler http.HandlerFunc) { s.overrides.Store(path, handler) }

func (s *site) answer(path string, status int, body string) {
	s.override(path, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
}

// credentials stands for one more process that shares the site's store.
func (s *site) credentials(config Config) *Credentials {
	s.t.Helper()
	if config.URL == "" {
		config.URL = origin + "/mcp"
	}
	config.Store, config.Transport, config.RedirectURL = s.store, s.transport, redirectURL
	c, err := New(config)
	if err != nil {
		s.t.Fatal(err)
	}
	return c
}

func (s *site) consent(_ context.Context, authURL string) (string, error) {
	return oauthtest.Consent(s.transport, authURL)
}

func (s *site) logIn(c *Credentials) error {
	authURL, err := c.Begin(s.t.Context(), redirectURL)
	if err != nil {
		return err
	}
	callbackURL, err := s.consent(s.t.Context(), authURL)
	if err != nil {
		return err
	}
	return c.Finish(s.t.Context(), callbackURL)
}

func (s *site) loggedIn() *Credentials {
	s.t.Helper()
	c := s.credentials(Config{})
	must(s.t, s.logIn(c))
	return c
}

// request asks the server until it agrees or c gives up, with no limit of its
// own that could hide a loop.
func (s *site) request(c *Credentials) error {
	for {
		token, err := c.Token(s.t.Context())
		if err != nil {
			return err
		}
		request, _ := http.NewRequest(http.MethodPost, c.config.URL, nil)
		request.Header.Set("Authorization", "Bearer "+token.Value)
		response, err := s.transport.RoundTrip(request)
		if err != nil {
			return err
		}
		response.Body.Close()
		if response.StatusCode == http.StatusOK {
			return nil
		}
		if err := c.Rejected(s.t.Context(), token, response); err != nil {
			return err
		}
	}
}

// crowd makes fifty requests at once, spread over the processes.
func (s *site) crowd(want error, processes ...*Credentials) {
	var callers sync.WaitGroup
	for n := range 50 {
		callers.Go(func() {
			if err := s.request(processes[n%len(processes)]); !errors.Is(err, want) {
				s.t.Errorf("got %v, want %v", err, want)
			}
		})
	}
	callers.Wait()
}

func (s *site) wantCount(name string, want int) {
	s.t.Helper()
	if got := s.Count(name); got != want {
		s.t.Errorf("%d requests for %s, want %d", got, name, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError also checks that err holds no secret: all of the tests' have that word in them.
func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) || strings.Contains(fmt.Sprintf("%v %#v", err, err), "secret") {
		t.Fatalf("got %v, want %v and no secret", err, want)
	}
}
