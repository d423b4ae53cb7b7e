package oauth

import (
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
)

// recheckAfter is how long the result of reading the store, or of a failed
// refresh, stands.
const recheckAfter = 5 * time.Second

// A cache spares most requests a visit to the store. Its zero value is stale.
type cache struct {
	mu      sync.Mutex
	tokens  tokens        // guarded by mu
	err     error         // guarded by mu; why tokens could not be renewed
	until   time.Time     // guarded by mu
	revoked chan struct{} // guarded by mu; one for each login, through all its refreshes
}

// fresh reports whether the cache can answer without a look at the store.
func (c *cache) fresh() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Before(c.until)
}

// token returns the token if it has not expired, else no token and any error.
func (c *cache) token() (client.Token, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.tokens.usable() {
		return client.Token{}, c.err
	}
	return client.Token{Value: c.tokens.Access, Expiry: c.tokens.Expiry, Revoked: c.revoked}, nil
}

// set records the stored grant, and the error of renewing it.
func (c *cache) set(g grant, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	loggedIn := g.Issuer != ""
	if loggedIn && c.revoked == nil {
		c.revoked = make(chan struct{})
	} else if !loggedIn && c.revoked != nil {
		close(c.revoked)
		c.revoked = nil
	}
	c.tokens = g.Tokens
	c.restart(err)
}

// keep extends what the cache holds, while the store cannot be read.
func (c *cache) keep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.restart(nil)
}

func (c *cache) restart(err error) {
	c.err, c.until = err, time.Now().Add(recheckAfter)
	for _, moment := range []time.Time{c.tokens.RefreshAt, c.tokens.Expiry} {
		if time.Now().Before(moment) && moment.Before(c.until) {
			c.until = moment
		}
	}
}
