package gateway

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// A meter counts one principal's requests to servers.
type meter struct {
	inFlight atomic.Int64
	rate     *rate.Limiter
}

type meters struct {
	mu          sync.Mutex
	perSecond   int
	byPrincipal map[string]*meter
}

func (ms *meters) of(principal string) *meter {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m := ms.byPrincipal[principal]
	if m == nil {
		m = &meter{rate: rate.NewLimiter(rate.Limit(ms.perSecond), ms.perSecond)}
		ms.byPrincipal[principal] = m
	}
	return m
}

// setRate allows a burst of one second's calls.
func (ms *meters) setRate(perSecond int) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	ms.perSecond = perSecond
	for _, m := range ms.byPrincipal {
		m.rate.SetLimit(rate.Limit(perSecond))
		m.rate.SetBurst(perSecond)
	}
}

// admit refuses a request that is past its principal's limits.
func (g *Gateway) admit(m *meter, now time.Time) error {
	limits := &g.config.Load().Limits
	if m.inFlight.Load() >= int64(limits.CallsInFlight) {
		g.refused("callsInFlight")
		return notSent(fmt.Errorf("you have %d calls running, which is limits.callsInFlight; wait for some to end", limits.CallsInFlight))
	}
	if !m.rate.AllowN(now, 1) {
		g.refused("callsPerSecond")
		return notSent(fmt.Errorf("you are past limits.callsPerSecond (%d); wait a second", limits.CallsPerSecond))
	}
	return nil
}
