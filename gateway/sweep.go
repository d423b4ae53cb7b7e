package gateway

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	// slowestSweep is also how long a stateless client's peer is kept.
	slowestSweep = 10 * time.Minute
	// sweepRetry is the wait after a sweep that failed.
	sweepRetry = 5 * time.Second
)

func (g *Gateway) sweepSoon() {
	select {
	case g.sweepDue <- struct{}{}:
	default:
	}
}

// keepSweeping reaps idle sessions, and catches up on any news from other replicas that was lost.
func (g *Gateway) keepSweeping(ctx context.Context) {
	var previous time.Time
	for {
		idle, interval := g.config.Load().Limits.SessionIdle, slowestSweep
		if idle > 0 {
			interval = min(interval, max(idle/8, 10*time.Millisecond))
		}
		now := time.Now()
		g.strangers.sweep(now.Add(-slowestSweep))
		var reapBefore time.Time
		if idle > 0 {
			// What another replica knows of a session reaches the store up to an interval late.
			reapBefore = now.Add(-idle - interval)
		}
		if err := errors.Join(g.sessions.sweep(ctx, previous, reapBefore), g.loadDisabled(ctx)); err == nil {
			previous = now
		} else if ctx.Err() == nil {
			g.log.Warn("sessions could not be swept", "error", err)
			interval = min(interval, sweepRetry)
		}
		select {
		case <-ctx.Done():
			return
		case <-g.sweepDue:
		case <-time.After(interval):
		}
	}
}

// sweep records which sessions were active here since the previous sweep, and ends those that nobody has seen.
func (ss *sessions) sweep(ctx context.Context, previous, reapBefore time.Time) error {
	ss.mu.RLock()
	unlisted := maps.Clone(ss.owners)
	maps.DeleteFunc(unlisted, func(id, _ string) bool { return ss.opening[id] })
	ss.mu.RUnlock()
	var active []string
	idle := map[string]string{}
	for row, err := range ss.table.All(ctx) {
		var record sessionRecord
		if err == nil {
			err = wire.Unmarshal(row.Value, &record)
		}
		if err != nil {
			return err
		}
		delete(unlisted, row.Key)
		if s := ss.local(row.Key); s != nil && s.activeSince(previous) {
			active = append(active, row.Key)
		} else if record.Seen.Before(reapBefore) {
			idle[row.Key] = record.Principal
		} else if s == nil {
			ss.mu.Lock()
			ss.count(row.Key, record.Principal)
			ss.mu.Unlock()
		}
	}

	for _, id := range active {
		_ = ss.edit(ctx, id, func(*sessionRecord) {}) // it may have just ended
	}
	for id, principal := range idle {
		if err := ss.end(ctx, id, principal); err != nil {
			return err
		}
	}
	for id := range unlisted {
		if _, _, err := ss.read(ctx, id); isNotFound(err) { // the listing skips rows that change under it
			ss.drop(id)
		}
	}
	return nil
}
