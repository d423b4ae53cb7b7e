package oauth

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/oauthtest"
)

const (
	resourcePath = "/.well-known/oauth-protected-resource/mcp"
	issuerPath   = "/.well-known/oauth-authorization-server"
)

func TestBadDocumentsSendNothing(t *testing.T) {
	issuer := func(members string) string {
		return `{"issuer":"` + origin + `","token_endpoint":"` + origin + `/token","registration_endpoint":"` + origin + `/register",` + members + `}`
	}
	resource := func(resource, issuer string) string {
		return `{"resource":"` + resource + `","authorization_servers":["` + issuer + `"]}`
	}
	const pkce = `"code_challenge_methods_supported":["S256"]`
	for name, test := range map[string]struct {
		path, body string
		want       error
	}{
		"not JSON":             {resourcePath, `secret`, ErrMalformed},
		"too large":            {resourcePath, resource(origin, origin) + strings.Repeat(" ", maxResponseBytes), ErrMalformed},
		"no issuer":            {resourcePath, `{"resource":"` + origin + `"}`, ErrMalformed},
		"another host":         {resourcePath, resource("https://other.example.com/mcp", origin), ErrUnsafe},
		"a sibling path":       {resourcePath, resource(origin+"/mc", origin), ErrUnsafe},
		"issuer without TLS":   {resourcePath, resource(origin, "http://example.com"), ErrUnsafe},
		"issuer on loopback":   {resourcePath, resource(origin, "http://localhost"), ErrUnsafe},
		"another issuer":       {issuerPath, `{"issuer":"https://other.example.com"}`, ErrUnsafe},
		"no PKCE":              {issuerPath, issuer(`"authorization_endpoint":"` + origin + `/authorize"`), ErrUnsupported},
		"a script to open":     {issuerPath, issuer(pkce + `,"authorization_endpoint":"javascript:secret()"`), ErrUnsafe},
		"no client ID":         {"/register", `{"client_secret":"secret"}`, ErrMalformed},
		"refused registration": {"/register", `{"error":"invalid_redirect_uri","error_description":"secret"}`, ErrRefused},
	} {
		t.Run(name, func(t *testing.T) {
			withSite(t, func(t *testing.T, s *site) {
				s.answer(test.path, http.StatusOK, test.body)
				wantError(t, s.logIn(s.credentials(Config{})), test.want)
				s.wantCount("/authorize", 0)
			})
		})
	}
}

func TestMalformedChallenge(t *testing.T) {
	for _, header := range []string{`Bearer scope="secret`, `"secret"`, "Bearer scope=" + strings.Repeat("x", maxChallengeBytes)} {
		withSite(t, func(t *testing.T, s *site) {
			s.override("/mcp", func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("WWW-Authenticate", header)
				w.WriteHeader(http.StatusUnauthorized)
			})
			wantError(t, s.request(s.credentials(Config{Authorize: s.consent})), ErrMalformed)
			s.wantCount(resourcePath, 0)
		})
	}
}

func TestTokenResponses(t *testing.T) {
	for body, want := range map[string]error{
		`{"access_token":"secret","token_type":"bearer","expires_in":"3600"}`: nil,
		`{"access_token":"secret","expires_in":1e300}`:                        nil,
		`access_token=secret`:                             ErrMalformed,
		`{"refresh_token":"secret"}`:                      ErrMalformed,
		`{"access_token":["secret"]}`:                     ErrMalformed,
		`{"access_token":"secret\r\nX: y"}`:               ErrMalformed,
		`{"access_token":"secret","expires_in":"secret"}`: ErrMalformed,
		`{"access_token":"secret","expires_in":-1}`:       ErrMalformed,
		`{"access_token":"secret","token_type":"DPoP"}`:   ErrUnsupported,
		`{"error":"the token secret-1 is bad"}`:           ErrRefused,
	} {
		withSite(t, func(t *testing.T, s *site) {
			s.answer("/token", http.StatusOK, body)
			c := s.credentials(Config{})
			err := s.logIn(c)
			wantError(t, err, want)
			_, typed := errors.AsType[*Error](err)
			if token, _ := c.Token(t.Context()); typed == (token.Value != "") {
				t.Errorf("%s: got %v, and a token of %d bytes", body, err, len(token.Value))
			}
		})
	}
}

func TestTokenRequestFollowsNoRedirect(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		s.override("/token", http.RedirectHandler("/revoke", http.StatusTemporaryRedirect).ServeHTTP)
		wantError(t, s.logIn(s.credentials(Config{})), ErrRefused)
		s.wantCount("/revoke", 0)
	})
}

func TestWrongResponseLeavesTheLoginOpen(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		c := s.credentials(Config{})
		authURL, err := c.Begin(t.Context(), redirectURL)
		must(t, err)
		callbackURL, err := s.consent(t.Context(), authURL)
		must(t, err)
		for _, test := range []struct {
			change func(url.Values)
			want   error
		}{
			{func(q url.Values) { q.Set("state", "other") }, ErrUnsafe},
			{func(q url.Values) { q.Del("iss") }, ErrUnsafe},
			{func(q url.Values) { q.Set("iss", origin+"/") }, ErrUnsafe},
			{func(q url.Values) { q.Set("iss", "other"); q.Set("error", "secret") }, ErrUnsafe},
			{func(q url.Values) { q.Set("error", "access_denied") }, ErrRefused},
			{func(q url.Values) { q.Del("code") }, ErrMalformed},
		} {
			u, _ := url.Parse(callbackURL)
			query := u.Query()
			test.change(query)
			wantError(t, c.Finish(t.Context(), redirectURL+"?"+query.Encode()), test.want)
		}
		s.wantCount("/token", 0)
		must(t, s.credentials(Config{}).Finish(t.Context(), callbackURL))
		wantError(t, c.Finish(t.Context(), callbackURL), ErrRefused)
		s.wantCount("/token", 1)
	})
}

func TestLoginTimesOut(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		s.override("/authorize", func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(LoginTimeout + time.Second)
			s.ServeHTTP(w, r)
		})
		wantError(t, s.logIn(s.credentials(Config{})), ErrRefused)
	})
}

func TestNewPortRegistersAgain(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		c := s.loggedIn()
		_, err := c.Begin(t.Context(), "http://127.0.0.1:8888/callback")
		must(t, err)
		s.wantCount("/register", 2)
		time.Sleep(oauthtest.TokenLifetime)
		must(t, s.request(c)) // refreshed as the first client, since the second login never finished
	})
}

func TestRegisteredClientStaysWithItsIssuer(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		c := s.credentials(Config{Client: Client{ID: oauthtest.ClientID, Secret: oauthtest.ClientSecret}})
		must(t, s.logIn(c))
		s.answer(resourcePath, http.StatusOK, `{"resource":"`+origin+`/mcp","authorization_servers":["https://other.example.com"]}`)
		wantError(t, s.logIn(c), ErrUnsafe)
		s.wantCount("/register", 0)
		s.wantCount("/authorize", 1)
	})
}

func TestServerWithoutTLSGetsNoLogin(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		wantError(t, s.request(s.credentials(Config{URL: "http://example.com/mcp", Authorize: s.consent})), ErrUnsafe)
	})
}

func TestServerWithoutResourceMetadataIsItsOwnIssuer(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		s.answer(resourcePath, http.StatusNotFound, "")
		must(t, s.request(s.loggedIn()))
	})
}

func TestCallbackWaitsForItsOwnState(t *testing.T) {
	callback, err := Listen("http://127.0.0.1:0/callback")
	must(t, err)
	defer callback.Close()
	statuses := make(chan int, 2)
	go func() {
		defer close(statuses)
		for _, query := range []string{"?state=forged&code=1", "?state=mine&code=2"} {
			if response, err := http.Get(callback.URL + query); err == nil {
				response.Body.Close()
				statuses <- response.StatusCode
			}
		}
	}()
	got, err := callback.Wait(t.Context(), origin+"/authorize?state=mine")
	if err != nil || got != callback.URL+"?state=mine&code=2" || <-statuses != http.StatusNotFound || <-statuses != http.StatusOK {
		t.Fatalf("got %q, %v", got, err)
	}
}
