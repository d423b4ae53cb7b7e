package oauth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/holdfast-mcp/holdfast/client"
)

var errLoginEnded = fmt.Errorf("%w: the last one has expired or was revoked", client.ErrNeedsLogin)

// Credentials is one principal's login to one server, as [client.Credentials].
// It is safe for concurrent use; share one among the connections to a server.
type Credentials struct {
	config Config
	key    string // in the Store
	web    web
	cache  cache

	// turn admits one goroutine at a time to the Store, whose lock then admits
	// one process.
	turn       *semaphore.Weighted
	demand     challenge // guarded by turn; the server's latest
	renewedAt  time.Time // guarded by turn; when a refusal last led to a renewal
	askedAt    time.Time // guarded by turn; when one last led to a new login
	declinedAt time.Time // guarded by turn; when such a login last failed
}

var _ client.Credentials = (*Credentials)(nil)

// New checks config and returns its Credentials. It touches neither the
// network nor the Store.
func New(config Config) (*Credentials, error) {
	server, err := url.Parse(config.URL)
	switch {
	case err != nil || server.Host == "":
		return nil, errors.New("oauth: the server's URL is not valid")
	case config.ClientCredentials && (config.Client.ID == "" || config.Client.Secret == ""):
		return nil, errors.New("oauth: the client credentials grant needs a client ID and secret")
	case config.Client.Secret != "" && config.Client.ID == "":
		return nil, errors.New("oauth: a client secret needs a client ID")
	case config.Authorize != nil && config.RedirectURL == "":
		return nil, errors.New("oauth: Authorize needs a RedirectURL")
	}
	if config.Store == nil {
		config.Store = &memoryStore{}
	}
	identity := fmt.Appendf(nil, "%q %q %q %t", config.Principal, config.URL, config.Client.ID, config.ClientCredentials)
	return &Credentials{
		config: config,
		key:    fmt.Sprintf("%x", sha256.Sum256(identity)),
		web:    web{server: server, transport: config.Transport},
		turn:   semaphore.NewWeighted(1),
	}, nil
}

// Token returns the stored token, refreshed first if it is near its expiry.
// With no login it returns an empty token, and leaves the server to object.
func (c *Credentials) Token(ctx context.Context) (client.Token, error) {
	if c.cache.fresh() {
		return c.cache.token()
	}
	if !c.turn.TryAcquire(1) {
		// Another caller is at it, perhaps waiting for a person.
		if token, _ := c.cache.token(); token.Value != "" {
			return token, nil
		}
		if err := c.turn.Acquire(ctx, 1); err != nil {
			return client.Token{}, err
		}
	}
	defer c.turn.Release(1)
	if !c.cache.fresh() {
		if err := c.reload(ctx); err != nil {
			return client.Token{}, err
		}
	}
	return c.cache.token()
}

// reload brings the cache up to date. Any failure but the end of ctx goes into
// the cache, so that waiting callers share it and do not each try again.
func (c *Credentials) reload(ctx context.Context) error {
	l, err := c.load(ctx)
	if err == nil && c.needsRenewal(l.Grant) {
		err = c.updateInTurn(ctx, func(latest *login) error {
			if l = latest; !c.needsRenewal(l.Grant) {
				return nil // another process has done it
			}
			return c.renew(ctx, l)
		})
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case l == nil:
		// The server may need no token. If it does, Rejected names the store's error.
		c.cache.keep()
	case errors.Is(err, errLoginEnded):
		c.cache.set(l.Grant, nil)
	default:
		c.cache.set(l.Grant, err)
	}
	return nil
}

func (c *Credentials) needsRenewal(g grant) bool { return g.Tokens.due() && c.renewable(g) }
