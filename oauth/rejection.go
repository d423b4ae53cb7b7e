package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
)

// remedyPause is the least time between two uses of the same remedy, so that a
// server that refuses every token causes no stream of refreshes or browser tabs.
const remedyPause = 5 * time.Second

// Rejected answers a 401 or 403 with the cheapest remedy: a token that another
// caller got meanwhile, a refresh, or a new login with any further scopes that
// the server demands. If only a person can help and there is no Authorize, the
// error matches [client.ErrNeedsLogin].
func (c *Credentials) Rejected(ctx context.Context, token client.Token, response *http.Response) error {
	demand, err := parseChallenge(response.Header)
	if err != nil {
		return err
	}
	if response.StatusCode == http.StatusForbidden && !demand.needsScope && token.Value != "" {
		return stepChallenge.fail(ErrRefused, "HTTP 403: this login may not do that")
	}
	return c.update(ctx, func(l *login) error {
		c.demand = demand
		switch stored := l.Grant.Tokens; {
		case stored.usable() && stored.Access != token.Value:
			c.cache.set(l.Grant, nil)
			return nil
		case stored.usable() && demand.needsScope:
			return c.stepUp(ctx, l)
		}
		return c.replace(ctx, l)
	})
}

func (c *Credentials) stepUp(ctx context.Context, l *login) error {
	if containsAll(l.Grant.Scopes, c.demand.scopes) {
		return stepChallenge.fail(ErrRefused, "the server demands a scope that was asked for and not granted")
	}
	// Stored, because the login may be made later and on another replica.
	if !containsAll(l.Wanted, c.demand.scopes) {
		l.Wanted = union(l.Wanted, c.demand.scopes)
		if err := c.save(ctx, l); err != nil {
			return err
		}
	}
	return c.logIn(ctx, l, fmt.Errorf("%w: this request needs more scopes than the last one granted", client.ErrNeedsLogin))
}

// replace finds a token in place of one that is missing or no longer accepted.
func (c *Credentials) replace(ctx context.Context, l *login) error {
	if l.Grant.Issuer == "" {
		c.cache.set(l.Grant, nil)
		return c.logIn(ctx, l, client.ErrNeedsLogin)
	}
	if found, err := c.discover(ctx, l); err == nil && found.issuer.URL != l.Grant.Issuer {
		return c.logIn(ctx, l, fmt.Errorf("%w: it has moved to another authorization server", client.ErrNeedsLogin))
	}
	if c.renewable(l.Grant) && time.Since(c.renewedAt) >= remedyPause {
		err := c.renew(ctx, l)
		if err == nil {
			c.renewedAt = time.Now()
		}
		if !errors.Is(err, errLoginEnded) {
			return err
		}
	}
	if c.config.ClientCredentials {
		return stepChallenge.fail(ErrRefused, "the server does not accept its issuer's tokens for this client")
	}
	if l.Grant.Tokens.usable() && time.Since(c.askedAt) < remedyPause {
		return fmt.Errorf("%w: it refused the token of one just made", client.ErrNeedsLogin)
	}
	return c.logIn(ctx, l, errLoginEnded)
}

// logIn gets a new grant, or returns reason if that would take a person who is
// not at hand. The lock is held throughout, so only one browser tab opens.
func (c *Credentials) logIn(ctx context.Context, l *login, reason error) error {
	if c.config.ClientCredentials {
		g, _, err := c.propose(ctx, l, "")
		if err != nil {
			return err
		}
		return c.renew(ctx, &login{Grant: g})
	}
	if c.config.Authorize == nil || time.Since(c.declinedAt) < remedyPause {
		return reason
	}
	err := c.askPerson(ctx, l)
	if err == nil {
		c.askedAt = time.Now()
	} else if ctx.Err() == nil {
		c.declinedAt = time.Now()
	}
	return err
}

func (c *Credentials) askPerson(ctx context.Context, l *login) error {
	authURL, err := c.begin(ctx, l, c.config.RedirectURL)
	if err != nil {
		return err
	}
	callbackURL, err := c.config.Authorize(ctx, authURL)
	if err != nil {
		return fmt.Errorf("%w: %w", client.ErrNeedsLogin, err)
	}
	return c.finish(ctx, l, callbackURL)
}

func (c *Credentials) discover(ctx context.Context, l *login) (authority, error) {
	return c.web.discover(ctx, c.demand.metadataURL, cmp.Or(c.config.Client.Issuer, l.Grant.Issuer))
}
