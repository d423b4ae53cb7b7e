package oauth

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json/jsontext"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// maxRefreshLead is how long before its expiry a token is replaced, at most. An
// operation ends when its token does, so none should start on one that is nearly spent.
const maxRefreshLead = 5 * time.Minute

// A grant is an issuer's permission to use one resource. It holds all that a
// refresh needs, so that a refresh token goes only to where it came from.
type grant struct {
	Issuer        string       `json:"issuer"`
	TokenURL      string       `json:"tokenUrl"`
	RevocationURL string       `json:"revocationUrl,omitzero"`
	Resource      string       `json:"resource"`
	Client        registration `json:"client"`
	Scopes        []string     `json:"scopes"` // as asked for
	Tokens        tokens       `json:"tokens,omitzero"`
}

type tokens struct {
	Access    string    `json:"access"`
	Refresh   string    `json:"refresh,omitzero"`
	Expiry    time.Time `json:"expiry,omitzero"` // zero if the issuer did not say
	RefreshAt time.Time `json:"refreshAt,omitzero"`
}

func (t tokens) usable() bool {
	return t.Access != "" && (t.Expiry.IsZero() || time.Now().Before(t.Expiry))
}

func (t tokens) due() bool { return !t.RefreshAt.IsZero() && !time.Now().Before(t.RefreshAt) }

// renewable reports whether g yields new tokens without a person.
func (c *Credentials) renewable(g grant) bool {
	return g.Tokens.Refresh != "" || c.config.ClientCredentials && g.TokenURL != ""
}

// renew replaces the login's tokens, and stores it. The caller holds the lock.
func (c *Credentials) renew(ctx context.Context, l *login) error {
	// Once the issuer has spent a refresh token, its answer must be stored even
	// if the caller has given up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*requestTimeout)
	defer cancel()

	form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {l.Grant.Tokens.Refresh}}
	if c.config.ClientCredentials {
		form = url.Values{"grant_type": {"client_credentials"}}
		if len(l.Grant.Scopes) > 0 {
			form.Set("scope", strings.Join(l.Grant.Scopes, " "))
		}
	}
	fresh, err := c.requestTokens(ctx, l.Grant, form)
	if err == nil {
		fresh.Refresh = cmp.Or(fresh.Refresh, l.Grant.Tokens.Refresh)
		l.Grant.Tokens = fresh
		return c.save(ctx, l)
	}
	if c.config.ClientCredentials {
		return err
	}
	switch codeOf(err) {
	case "invalid_client", "unauthorized_client":
		l.Grant.Client = registration{}
	case "invalid_grant", "bad_refresh_token":
	default:
		return err
	}
	l.Grant.Tokens = tokens{}
	return cmp.Or(c.save(ctx, l), errLoginEnded)
}

func (c *Credentials) requestTokens(ctx context.Context, g grant, form url.Values) (tokens, error) {
	form.Set("resource", g.Resource)
	asked := time.Now()
	response, err := c.postForm(ctx, g.TokenURL, g.Client, form)
	if err != nil {
		return tokens{}, err
	}
	var answer tokenResponse
	if err := decode(stepToken, response, &answer); err != nil {
		return tokens{}, err
	}
	return answer.tokens(asked)
}

// revoke tells the issuer that a grant is no longer wanted (RFC 7009). That is
// a courtesy: the tokens are already forgotten, so nothing depends on the answer.
func (c *Credentials) revoke(ctx context.Context, g grant) {
	if token := cmp.Or(g.Tokens.Refresh, g.Tokens.Access); token != "" && g.RevocationURL != "" {
		if response, err := c.postForm(ctx, g.RevocationURL, g.Client, url.Values{"token": {token}}); err == nil {
			_ = response.Body.Close()
		}
	}
}

func (c *Credentials) postForm(ctx context.Context, address string, client registration, form url.Values) (*http.Response, error) {
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Accept": {"application/json"}}
	secret := cmp.Or(client.Secret, c.config.Client.Secret)
	switch client.AuthMethod {
	case authBasic:
		pair := url.QueryEscape(client.ID) + ":" + url.QueryEscape(secret)
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(pair)))
	case authPost:
		form.Set("client_id", client.ID)
		form.Set("client_secret", secret)
	default:
		form.Set("client_id", client.ID)
	}
	return c.web.open(ctx, stepToken, http.MethodPost, address, header, strings.NewReader(form.Encode()))
}

type tokenResponse struct {
	Access    string         `json:"access_token"`
	Type      string         `json:"token_type"`
	Refresh   string         `json:"refresh_token"`
	ExpiresIn jsontext.Value `json:"expires_in"` // some issuers quote the number
}

func (r tokenResponse) tokens(asked time.Time) (tokens, error) {
	if r.Access == "" || strings.ContainsFunc(r.Access, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return tokens{}, stepToken.fail(ErrMalformed, "the response has no access_token that fits in a header")
	}
	if r.Type != "" && !strings.EqualFold(r.Type, "bearer") {
		return tokens{}, stepToken.fail(ErrUnsupported, "the token is not a Bearer token")
	}
	t := tokens{Access: r.Access, Refresh: r.Refresh}
	if r.ExpiresIn == nil || r.ExpiresIn.Kind() == 'n' {
		return t, nil
	}
	seconds, err := strconv.ParseFloat(strings.Trim(string(r.ExpiresIn), `"`), 64)
	if err != nil || !(seconds >= 0) {
		return tokens{}, stepToken.fail(ErrMalformed, "expires_in is not a number of seconds")
	}
	if seconds > 0 {
		lifetime := time.Duration(min(seconds, math.MaxInt32) * float64(time.Second))
		t.Expiry = asked.Add(lifetime)
		t.RefreshAt = t.Expiry.Add(-min(lifetime/4, maxRefreshLead))
	}
	return t, nil
}
