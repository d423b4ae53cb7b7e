package auth

import (
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/gateway"
)

const maxCachedTokens = 20_000

// A cache spares a token that was verified once the cost of checking its
// signature on every request. Its zero value is empty.
type cache struct {
	mu       sync.RWMutex
	verdicts map[digest]verdict // guarded by mu
}

type verdict struct {
	principal *gateway.Principal
	expiry    time.Time
}

func (c *cache) get(sum digest, now time.Time) *gateway.Principal {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if v := c.verdicts[sum]; now.Before(v.expiry) {
		return v.principal
	}
	return nil
}

func (c *cache) put(sum digest, principal *gateway.Principal, expiry time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Starting afresh costs each live token one more check, and sweeps out
	// the expired ones without any bookkeeping.
	if c.verdicts == nil || len(c.verdicts) >= maxCachedTokens {
		c.verdicts = map[digest]verdict{}
	}
	c.verdicts[sum] = verdict{principal, expiry}
}
