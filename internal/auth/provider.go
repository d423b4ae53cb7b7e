package auth

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/sync/singleflight"

	"github.com/holdfast-mcp/holdfast/internal/weburl"
)

const (
	// keyLifetime bounds how long a key that the provider has withdrawn is
	// still trusted, while the provider can be reached.
	keyLifetime = 10 * time.Minute
	// fetchPause keeps a flood of forged tokens from flooding the provider.
	fetchPause   = time.Second
	fetchTimeout = 5 * time.Second
)

// These are shown to whoever sent the token, so they hold no detail.
var (
	errInvalid      = errors.New("the token is not valid for this gateway")
	errExpired      = errors.New("the token has expired")
	errProviderDown = errors.New("the login provider cannot be reached to check the token; try again shortly")
)

// OIDC names the provider whose access tokens, which must be JWTs, are
// accepted.
type OIDC struct {
	Issuer   string
	Audience string // must be among a token's "aud"
}

// An identity is what a verified token says of its bearer.
type identity struct {
	subject string
	groups  []string // sorted, distinct
	expiry  time.Time
}

// A provider verifies tokens against the keys that an issuer publishes. It
// fetches them itself because go-oidc's remote key set fetches again for every
// forged token, never forgets a withdrawn key unless one comes, and reports an
// outage as a bad signature.
type provider struct {
	config  OIDC
	now     func() time.Time
	logger  *slog.Logger
	fetches singleflight.Group

	mu     sync.Mutex
	latest keyFetch // guarded by mu
}

// A keyFetch is the state after an attempt to fetch the keys.
type keyFetch struct {
	verifier *oidc.IDTokenVerifier // of the last attempt that worked, or nil
	at       time.Time
	failed   bool
}

func newProvider(config OIDC, now func() time.Time, logger *slog.Logger) (*provider, error) {
	if issuer, err := url.Parse(config.Issuer); err != nil || !weburl.IsSecure(issuer) {
		return nil, errors.New("oidc: the issuer must be an https URL, or an http one on loopback")
	}
	if config.Audience == "" {
		return nil, errors.New("oidc: an audience is needed, or tokens meant for any other service would be accepted")
	}
	return &provider{config: config, now: now, logger: logger}, nil
}

func (p *provider) verify(ctx context.Context, token string) (identity, error) {
	id, err := p.check(ctx, p.keys(keyLifetime), token)
	if err == nil || errors.Is(err, errExpired) {
		return id, err
	}
	// The provider may have begun to sign with a new key.
	keys := p.keys(fetchPause)
	if id, err = p.check(ctx, keys, token); err != nil && keys.failed {
		return identity{}, errProviderDown
	}
	return id, err
}

func (p *provider) check(ctx context.Context, keys keyFetch, token string) (identity, error) {
	if keys.verifier == nil {
		return identity{}, errProviderDown
	}
	verified, err := keys.verifier.Verify(ctx, token)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return identity{}, errExpired
	}
	if err != nil {
		p.logger.Debug("refused a token", "issuer", p.config.Issuer, "error", err)
		return identity{}, errInvalid
	}
	// Groups that cannot be read must not pass for none: one may hold a deny.
	groups, err := groupsOf(verified)
	if err != nil || verified.Subject == "" {
		return identity{}, errInvalid
	}
	return identity{verified.Subject, groups, verified.Expiry}, nil
}

// groupsOf reads the "groups" claim, which some providers write as a bare
// string when there is only one.
func groupsOf(token *oidc.IDToken) ([]string, error) {
	var many struct {
		Groups []string `json:"groups"`
	}
	if token.Claims(&many) == nil {
		slices.Sort(many.Groups)
		return slices.Compact(many.Groups), nil
	}
	var one struct {
		Group string `json:"groups"`
	}
	err := token.Claims(&one)
	return []string{one.Group}, err
}

// keys returns the provider's keys, after one more attempt to fetch them if
// the last is older than maxAge. Callers share an attempt.
func (p *provider) keys(maxAge time.Duration) keyFetch {
	isFresh := func() bool { return p.now().Sub(p.last().at) < maxAge }
	if !isFresh() {
		_, _, _ = p.fetches.Do("", func() (any, error) {
			if !isFresh() {
				p.refresh()
			}
			return nil, nil
		})
	}
	return p.last()
}

func (p *provider) last() keyFetch {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.latest
}

func (p *provider) refresh() {
	// Not a request's context: one client's leaving must not fail the others.
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	keys, err := fetchKeys(ctx, p.config.Issuer)

	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.latest.verifier = oidc.NewVerifier(p.config.Issuer, keys, &oidc.Config{
			ClientID:             p.config.Audience,
			SupportedSigningAlgs: signingAlgorithms,
			Now:                  p.now,
		})
	} else if !p.latest.failed {
		p.logger.Warn("cannot fetch the OIDC provider's keys; any fetched before stay in use", "issuer", p.config.Issuer, "error", err)
	}
	p.latest.at, p.latest.failed = p.now(), err != nil
}
