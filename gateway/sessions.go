package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// sessions are the HTTP sessions of all replicas. The store has every one; a
// replica loads those that it is asked about, and hears of changes from the others.
type sessions struct {
	g     *Gateway
	table *store.Table

	mu      sync.RWMutex
	loaded  map[string]*session
	owners  map[string]string // every session's principal, by id
	counts  map[string]int    // how many of owners each principal has
	opening map[string]bool   // those of owners that are not stored yet
}

func newSessions(g *Gateway) *sessions {
	return &sessions{
		g: g, table: g.store.Table("sessions", store.TableOptions{}),
		loaded: map[string]*session{}, owners: map[string]string{}, counts: map[string]int{}, opening: map[string]bool{},
	}
}

// Sessions returns how many HTTP sessions are open, on all replicas.
func (g *Gateway) Sessions() int {
	g.sessions.mu.RLock()
	defer g.sessions.mu.RUnlock()
	return len(g.sessions.owners)
}

// open stores a new session. The caller must leave it.
func (ss *sessions) open(ctx context.Context, principal *Principal, only string, initialize *wire.Message) (*session, error) {
	record, err := recordOf(initialize, principal, only)
	if err != nil {
		return nil, err
	}
	id := rand.Text()
	if err := ss.reserve(id, principal.Name); err != nil {
		return nil, err
	}
	if _, err := ss.table.Create(ctx, id, wire.Marshal(record), 0); err != nil {
		ss.drop(id)
		return nil, err
	}
	ss.announce(sessionNews{ID: id, Kind: sessionOpened, Principal: principal.Name})
	s, _ := ss.load(id, record, principal)
	s.feed.current = true
	s.enter()
	return s, nil
}

func (ss *sessions) reserve(id, principal string) error {
	limits := ss.g.config.Load().Limits
	ss.mu.Lock()
	defer ss.mu.Unlock()
	limit, most := "", 0
	if len(ss.owners) >= limits.Sessions {
		limit, most = "sessions", limits.Sessions
	} else if ss.counts[principal] >= limits.SessionsPerPrincipal {
		limit, most = "sessionsPerPrincipal", limits.SessionsPerPrincipal
	}
	if limit != "" {
		ss.g.refused(limit)
		return fmt.Errorf("%d sessions are open, which is limits.%s", most, limit)
	}
	ss.count(id, principal)
	ss.opening[id] = true
	return nil
}

// count needs mu.
func (ss *sessions) count(id, principal string) {
	if _, known := ss.owners[id]; !known {
		ss.owners[id] = principal
		ss.counts[principal]++
	}
}

// enter finds a session. Another's is as unknown as one that never was. The caller must leave it.
func (ss *sessions) enter(ctx context.Context, id string, principal *Principal, only string) (*session, error) {
	s := ss.local(id)
	if s == nil || s.principal != principal.Name {
		record, _, err := ss.read(ctx, id)
		if errors.Is(err, store.ErrNotFound) || err == nil && record.Principal != principal.Name {
			return nil, errNoSession
		}
		if err != nil {
			return nil, err
		}
		var fresh bool
		if s, fresh = ss.load(id, record, principal); fresh {
			ss.g.background(func(ctx context.Context) { s.adopt(ctx, record.Settings) })
		}
	}
	if s.only != only {
		return nil, errNoSession
	}
	if s.policy.Load() != principal {
		s.policy.Store(principal)
	}
	s.enter()
	return s, nil
}

func (ss *sessions) local(id string) *session {
	ss.mu.RLock()
	defer ss.mu.RUnlock()
	return ss.loaded[id]
}

func (ss *sessions) load(id string, record sessionRecord, principal *Principal) (s *session, fresh bool) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if s := ss.loaded[id]; s != nil {
		return s, false
	}
	s = ss.g.newSession(origin{principal: record.Principal, link: id, only: record.Only, parent: ss.g.root}, record, principal, new(requests))
	s.stored = true
	ss.loaded[id] = s
	delete(ss.opening, id)
	ss.count(id, record.Principal)
	return s, true
}

func (ss *sessions) read(ctx context.Context, id string) (record sessionRecord, rev uint64, err error) {
	data, rev, err := ss.table.Get(ctx, id)
	if err == nil {
		err = wire.Unmarshal(data, &record)
	}
	return record, rev, err
}

func (ss *sessions) edit(ctx context.Context, id string, edit func(*sessionRecord)) error {
	for {
		record, rev, err := ss.read(ctx, id)
		if err != nil {
			return err
		}
		record.Seen = time.Now()
		edit(&record)
		if _, err := ss.table.Update(ctx, id, wire.Marshal(record), rev, 0); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

// end closes the session of a client that has left, on every replica.
func (ss *sessions) end(ctx context.Context, id, principal string) error {
	if err := ss.table.Delete(ctx, id, 0); err != nil {
		return err
	}
	ss.drop(id)
	ss.announce(sessionNews{ID: id, Kind: sessionEnded})
	return ss.g.book.EndSession(ctx, principal, id)
}

// drop forgets a session on this replica.
func (ss *sessions) drop(id string) {
	ss.mu.Lock()
	s := ss.loaded[id]
	if principal, known := ss.owners[id]; known {
		if ss.counts[principal]--; ss.counts[principal] == 0 {
			delete(ss.counts, principal)
		}
	}
	delete(ss.loaded, id)
	delete(ss.owners, id)
	delete(ss.opening, id)
	ss.mu.Unlock()
	if s != nil {
		s.close(errLeft)
	}
}
