package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/holdfast-mcp/holdfast/internal/weburl"
)

// LoginTimeout is how long a person has to finish a login.
const LoginTimeout = 15 * time.Minute

// pending is an authorization for which a person has been sent to the issuer.
type pending struct {
	Grant       grant     `json:"grant"` // as yet without tokens
	RedirectURL string    `json:"redirectUrl"`
	State       string    `json:"state"`
	Verifier    string    `json:"verifier"`
	NeedsIssuer bool      `json:"needsIssuer"` // the issuer promised to name itself in its response
	Expiry      time.Time `json:"expiry"`
}

// Begin starts a login, and returns the URL that a person must open. Their
// browser is then sent to redirectURL, which must use https or be on loopback.
// Any present login keeps working until [Credentials.Finish], which another
// process with the same [Store] may call. A later Begin voids this one.
func (c *Credentials) Begin(ctx context.Context, redirectURL string) (authURL string, err error) {
	if c.config.ClientCredentials {
		return "", stepAuthorization.fail(ErrUnsupported, "this server is set to use client credentials, which need no login")
	}
	demand, err := c.web.provoke(ctx)
	if err != nil {
		return "", err
	}
	err = c.update(ctx, func(l *login) error {
		// Some servers let anyone ping, and challenge only a call.
		c.demand = challenge{metadataURL: cmp.Or(demand.metadataURL, c.demand.metadataURL), scopes: union(demand.scopes, c.demand.scopes)}
		if authURL, err = c.begin(ctx, l, redirectURL); err != nil {
			return err
		}
		return c.save(ctx, l)
	})
	return authURL, err
}

// Finish completes a login, given the whole URL to which the browser was sent.
func (c *Credentials) Finish(ctx context.Context, callbackURL string) error {
	return c.update(ctx, func(l *login) error { return c.finish(ctx, l, callbackURL) })
}

// propose works out which grant to ask for, and of whom.
func (c *Credentials) propose(ctx context.Context, l *login, redirectURL string) (grant, issuerMetadata, error) {
	if !weburl.IsSecure(c.web.server) {
		return grant{}, issuerMetadata{}, stepChallenge.fail(ErrUnsafe, "a token would cross the network unencrypted; give the server an https URL")
	}
	found, err := c.discover(ctx, l)
	if err != nil {
		return grant{}, issuerMetadata{}, err
	}
	client, err := c.identify(ctx, found.issuer, l.Grant, redirectURL)
	return grant{
		Issuer:        found.issuer.URL,
		TokenURL:      found.issuer.TokenURL,
		RevocationURL: found.issuer.RevocationURL,
		Resource:      found.resource.URL,
		Client:        client,
		Scopes:        c.scopes(found, l),
	}, found.issuer, err
}

// scopes follows the specification's strategy: what the server demands, else
// all that it lists, and never less than before.
func (c *Credentials) scopes(found authority, l *login) []string {
	scopes := union(c.config.Scopes, c.demand.scopes)
	if len(scopes) == 0 {
		scopes = found.resource.Scopes
	}
	if l.Grant.Issuer == found.issuer.URL {
		scopes = union(l.Grant.Scopes, l.Wanted, scopes)
	}
	// Alone, it would take the place of the issuer's default scopes.
	const offline = "offline_access"
	if len(scopes) > 0 && !c.config.ClientCredentials && slices.Contains(found.issuer.Scopes, offline) {
		return union(scopes, []string{offline})
	}
	return union(scopes)
}

func (c *Credentials) begin(ctx context.Context, l *login, redirectURL string) (string, error) {
	if u, err := url.Parse(redirectURL); err != nil || !weburl.IsSecure(u) {
		return "", stepAuthorization.fail(ErrUnsafe, "the redirect URL must use https or be on loopback")
	}
	g, issuer, err := c.propose(ctx, l, redirectURL)
	if err != nil {
		return "", err
	}
	if !slices.Contains(issuer.ChallengeMethods, "S256") {
		return "", stepIssuer.fail(ErrUnsupported, "it does not offer PKCE with S256")
	}
	endpoint, err := c.web.check(stepIssuer, issuer.AuthorizationURL)
	if err != nil {
		return "", err
	}
	l.Pending = &pending{
		Grant:       g,
		RedirectURL: redirectURL,
		State:       rand.Text(),
		Verifier:    oauth2.GenerateVerifier(),
		NeedsIssuer: issuer.NamesItself,
		Expiry:      time.Now().Add(LoginTimeout),
	}
	request := oauth2.Config{ClientID: g.Client.ID, RedirectURL: redirectURL, Scopes: g.Scopes, Endpoint: oauth2.Endpoint{AuthURL: endpoint.String()}}
	return request.AuthCodeURL(l.Pending.State, oauth2.S256ChallengeOption(l.Pending.Verifier), oauth2.SetAuthURLParam("resource", g.Resource)), nil
}

func (c *Credentials) finish(ctx context.Context, l *login, callbackURL string) error {
	p := l.Pending
	if p == nil || time.Now().After(p.Expiry) {
		return stepAuthorization.fail(ErrRefused, "no login is under way, or it took over 15 minutes; start again")
	}
	code, err := p.code(callbackURL)
	if err != nil {
		return err
	}
	g := p.Grant
	g.Tokens, err = c.requestTokens(ctx, g, url.Values{
		"grant_type":    {"authorization_code"},
		"code":          {code},
		"code_verifier": {p.Verifier},
		"redirect_uri":  {p.RedirectURL},
	})
	if err != nil {
		return err
	}
	c.renewedAt = time.Time{}
	return c.save(ctx, &login{Grant: g})
}

// code returns the authorization code of a response, once it is known to answer
// this request and to come from this issuer (RFC 9207). Until then, not even an
// error in it is believed.
func (p *pending) code(callbackURL string) (string, error) {
	u, err := url.Parse(callbackURL)
	if err != nil {
		return "", stepAuthorization.fail(ErrMalformed, "the response is not a URL")
	}
	query := u.Query()
	switch {
	case !isState(query, p.State):
		return "", stepAuthorization.fail(ErrUnsafe, "the response belongs to another login")
	case query.Has("iss") && !slices.Equal(query["iss"], []string{p.Grant.Issuer}):
		return "", stepAuthorization.fail(ErrUnsafe, "the response comes from another issuer")
	case !query.Has("iss") && p.NeedsIssuer:
		return "", stepAuthorization.fail(ErrUnsafe, "the response does not name its issuer")
	case query.Has("error"):
		return "", stepAuthorization.refusal(query.Get("error"))
	case query.Get("code") == "":
		return "", stepAuthorization.fail(ErrMalformed, "the response has no code")
	}
	return query.Get("code"), nil
}

func isState(query url.Values, state string) bool {
	return subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(state)) == 1
}
