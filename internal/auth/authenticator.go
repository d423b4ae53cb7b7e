package auth

import (
	"errors"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/holdfast-mcp/holdfast/gateway"
)

// Config says who may use the gateway.
type Config struct {
	Principals map[string]Entry
	OIDC       OIDC // the zero value: static tokens only

	// OwnerToken admits its bearer as [gateway.Local], for as long as there
	// are no Principals.
	OwnerToken string
}

// An Authenticator is a [gateway.Authenticator] for Bearer tokens. It admits
// nobody until it is given a [Config].
type Authenticator struct {
	logger *slog.Logger
	now    func() time.Time
	policy atomic.Pointer[policy]
}

// A policy is one Config, ready for use. A new Config replaces it whole, so no
// verdict cached under the old one survives.
type policy struct {
	config   Config
	roster   *roster
	provider *provider // nil without OIDC
	verified cache
}

// New returns an Authenticator that reports trouble with the OIDC provider to
// logger.
func New(logger *slog.Logger) *Authenticator {
	a := &Authenticator{logger: logger, now: time.Now}
	a.policy.Store(&policy{roster: &roster{}})
	return a
}

// Update applies config from the next request on, or returns an error and
// changes nothing. It does not contact the OIDC provider, so a gateway starts
// while that is down. The caller must not change config afterwards.
func (a *Authenticator) Update(config Config) error {
	old := a.policy.Load()
	if reflect.DeepEqual(config, old.config) {
		return nil
	}
	roster, err := newRoster(config)
	if err != nil {
		return err
	}
	next := &policy{config: config, roster: roster}
	switch config.OIDC {
	case OIDC{}:
	case old.config.OIDC:
		next.provider = old.provider
	default:
		if next.provider, err = newProvider(config.OIDC, a.now, a.logger); err != nil {
			return err
		}
	}
	a.policy.Store(next)
	return nil
}

// Authenticate returns the principal behind the request's token, or a
// [*gateway.Denial].
func (a *Authenticator) Authenticate(r *http.Request, _ string, _ []byte) (*gateway.Principal, error) {
	p := a.policy.Load()
	token := bearerToken(r)
	if token == "" {
		return nil, p.unauthorized(r, "", `this gateway needs a token, sent as "Authorization: Bearer TOKEN"`)
	}
	if len(token) > maxTokenBytes {
		return nil, p.unauthorized(r, invalidToken, "the token is longer than 64 KiB")
	}
	sum := digestOf(token)
	if principal := p.roster.tokens[sum]; principal != nil {
		return principal, nil
	}
	if isJWT := strings.Count(token, ".") == 2; p.provider == nil || !isJWT {
		return nil, p.unauthorized(r, invalidToken, errInvalid.Error())
	}
	if principal := p.verified.get(sum, a.now()); principal != nil {
		return principal, nil
	}
	return p.admitUser(r, token, sum)
}

// Screen makes the Authenticator a [gateway.Screener], so that a stranger's
// large body is never read.
func (a *Authenticator) Screen(r *http.Request) error {
	_, err := a.Authenticate(r, "", nil)
	return err
}

var _ gateway.Screener = (*Authenticator)(nil)

func (p *policy) admitUser(r *http.Request, token string, sum digest) (*gateway.Principal, error) {
	id, err := p.provider.verify(r.Context(), token)
	if errors.Is(err, errProviderDown) {
		// Not 401: the token may be good, and a client would throw it away.
		return nil, &gateway.Denial{Status: http.StatusServiceUnavailable, Message: err.Error()}
	}
	if err != nil {
		return nil, p.unauthorized(r, invalidToken, err.Error())
	}
	principal := p.roster.user(id)
	if principal == nil {
		return nil, &gateway.Denial{
			Status:  http.StatusForbidden,
			Message: `no entry under "principals" names this user or one of their groups; ask the gateway's operator for access`,
		}
	}
	p.verified.put(sum, principal, id.expiry)
	return principal, nil
}
