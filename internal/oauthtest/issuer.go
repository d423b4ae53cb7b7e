// Package oauthtest is a strict authorization server for tests. It consents to
// everything at once, and rotates refresh tokens: each works once.
package oauthtest

import (
	"crypto/rand"
	"encoding/json/v2"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
)

// TokenLifetime is how long an access token works.
const TokenLifetime = time.Hour

// The client that every Issuer knows beforehand.
const (
	ClientID     = "known client"
	ClientSecret = "secret:of/the+client"
)

// An Issuer serves OAuth's endpoints, and guards the MCP server at /mcp of the
// same origin.
type Issuer struct {
	mux http.ServeMux

	mu      sync.Mutex
	scope   string             // guarded by mu, as are the rest; what /mcp demands
	codes   map[string]consent // by authorization code
	refresh map[string]consent // by refresh token
	access  map[string]consent // by access token
	counts  map[string]int
}

type consent struct {
	request url.Values
	expiry  time.Time
}

// New returns an Issuer that lets requests through to server once they have the scope "read".
func New(server http.Handler) *Issuer {
	i := &Issuer{scope: "read", codes: map[string]consent{}, refresh: map[string]consent{}, access: map[string]consent{}, counts: map[string]int{}}
	i.handle("GET /.well-known/oauth-protected-resource/mcp", i.describeResource)
	i.handle("GET /.well-known/oauth-authorization-server", i.describeIssuer)
	i.handle("POST /register", i.register)
	i.handle("GET /authorize", i.authorize)
	i.handle("POST /token", i.token)
	i.handle("POST /revoke", i.revoke)
	i.mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if i.admit(w, r) {
			server.ServeHTTP(w, r)
		}
	})
	return i
}

func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) { i.mux.ServeHTTP(w, r) }

// Count returns how many requests came for a path, such as "/register", or for
// a grant type, such as "refresh_token".
func (i *Issuer) Count(name string) int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.counts[name]
}

// Demand sets the scope that the MCP server needs.
func (i *Issuer) Demand(scope string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.scope = scope
}

// ForgetAccessTokens ends every access token early.
func (i *Issuer) ForgetAccessTokens() {
	i.mu.Lock()
	defer i.mu.Unlock()
	clear(i.access)
}

// ForgetRefreshTokens ends every refresh token.
func (i *Issuer) ForgetRefreshTokens() {
	i.mu.Lock()
	defer i.mu.Unlock()
	clear(i.refresh)
}

// Consent does what a person's browser would with authURL, short of following
// the redirect, and returns where that leads.
func Consent(transport http.RoundTripper, authURL string) (string, error) {
	request, err := http.NewRequest(http.MethodGet, authURL, nil) //nolint:noctx // ends with the test's server
	if err != nil {
		return "", err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusFound {
		return "", fmt.Errorf("the authorization request got HTTP %d", response.StatusCode)
	}
	return response.Header.Get("Location"), nil
}

func (i *Issuer) handle(pattern string, handler http.HandlerFunc) {
	i.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		i.mu.Lock()
		defer i.mu.Unlock()
		i.counts[r.URL.Path]++
		handler(w, r)
	})
}

func (i *Issuer) admit(w http.ResponseWriter, r *http.Request) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	granted := i.access[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
	status, code := http.StatusUnauthorized, "invalid_token"
	if time.Now().Before(granted.expiry) {
		if slices.Contains(strings.Fields(granted.request.Get("scope")), i.scope) {
			return true
		}
		status, code = http.StatusForbidden, "insufficient_scope"
	}
	w.Header().Set("WWW-Authenticate", fmt.Sprintf("Bearer error=%q, scope=%q", code, i.scope))
	w.WriteHeader(status)
	return false
}

func (*Issuer) describeResource(w http.ResponseWriter, r *http.Request) {
	reply(w, http.StatusOK, map[string]any{"resource": origin(r) + "/mcp", "authorization_servers": []string{origin(r)}})
}

func (*Issuer) describeIssuer(w http.ResponseWriter, r *http.Request) {
	reply(w, http.StatusOK, map[string]any{
		"issuer":                           origin(r),
		"authorization_endpoint":           origin(r) + "/authorize",
		"token_endpoint":                   origin(r) + "/token",
		"registration_endpoint":            origin(r) + "/register",
		"revocation_endpoint":              origin(r) + "/revoke",
		"code_challenge_methods_supported": []string{"S256"},

		"authorization_response_iss_parameter_supported": true,
	})
}

func (*Issuer) register(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusCreated, map[string]any{"client_id": rand.Text()})
}

func (i *Issuer) authorize(w http.ResponseWriter, r *http.Request) {
	request, code := r.URL.Query(), rand.Text()
	i.codes[code] = consent{request: request}
	response := url.Values{"code": {code}, "state": {request.Get("state")}, "iss": {origin(r)}}
	w.Header().Set("Location", request.Get("redirect_uri")+"?"+response.Encode())
	w.WriteHeader(http.StatusFound)
}

func (i *Issuer) token(w http.ResponseWriter, r *http.Request) {
	i.counts[r.PostFormValue("grant_type")]++
	granted, ok := i.redeem(r.PostForm, clientOf(r))
	if !ok || r.PostForm.Get("resource") != origin(r)+"/mcp" {
		reply(w, http.StatusBadRequest, map[string]any{"error": "invalid_grant", "error_description": r.PostForm.Encode()})
		return
	}
	access, refresh := "secret-"+rand.Text(), "secret-"+rand.Text()
	granted.expiry = time.Now().Add(TokenLifetime)
	i.access[access], i.refresh[refresh] = granted, granted
	reply(w, http.StatusOK, map[string]any{"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": TokenLifetime.Seconds()})
}

func (i *Issuer) redeem(form url.Values, client string) (granted consent, ok bool) {
	switch form.Get("grant_type") {
	case "client_credentials":
		return consent{request: maps.Clone(form)}, client == ClientID
	case "authorization_code":
		granted = i.codes[form.Get("code")]
		delete(i.codes, form.Get("code"))
		ok = granted.request.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(form.Get("code_verifier")) &&
			granted.request.Get("redirect_uri") == form.Get("redirect_uri") &&
			granted.request.Get("resource") == form.Get("resource")
	case "refresh_token":
		granted, ok = i.refresh[form.Get("refresh_token")]
		delete(i.refresh, form.Get("refresh_token"))
	}
	return granted, ok && granted.request.Get("client_id") == client
}

func (i *Issuer) revoke(_ http.ResponseWriter, r *http.Request) {
	delete(i.refresh, r.PostFormValue("token"))
}

// clientOf returns the client that a token request comes from. Only its secret
// proves the known one.
func clientOf(r *http.Request) string {
	if id, secret, _ := r.BasicAuth(); id == url.QueryEscape(ClientID) && secret == url.QueryEscape(ClientSecret) {
		return ClientID
	}
	if id := r.PostFormValue("client_id"); id != ClientID {
		return id
	}
	return ""
}

func origin(r *http.Request) string {
	if r.TLS != nil {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

func reply(w http.ResponseWriter, status int, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body) //nolint:errchkjson // fails only if the client has left
}
