package gateway

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// A session is a client that opened with initialize, over HTTP or on a stream.
type session struct {
	*peer
	g  *Gateway
	id string
	// stored is true over HTTP, where a session outlives its connections and this replica.
	stored   bool
	requests *requests
	inbox    *inbox
	feed     feed
	roots    roots
	// policy is the principal as of the latest request, for judging notifications.
	policy atomic.Pointer[Principal]
	// settings is replaced, never changed, and only under settingMu.
	settings  atomic.Pointer[settings]
	settingMu sync.Mutex

	// life ends, with errLeft or errStopping as its cause, when the session does on this replica.
	life context.Context
	end  context.CancelCauseFunc
}

// A sessionRecord is what the store keeps of a session.
type sessionRecord struct {
	Principal    string    `json:"principal"`
	Only         string    `json:"only,omitzero"`
	Version      string    `json:"version"`
	Capabilities wire.Raw  `json:"capabilities,omitzero"`
	Seen         time.Time `json:"seen"`
	Settings     settings  `json:"settings,omitzero"`
}

// settings are what a client has set since it opened its session.
type settings struct {
	Roots         wire.Raw       `json:"roots,omitzero"`
	RootsAsked    bool           `json:"rootsAsked,omitzero"` // since they last changed
	LogLevel      string         `json:"logLevel,omitzero"`
	Subscriptions []subscription `json:"subscriptions,omitzero"`
}

type subscription struct {
	Server string `json:"server"`
	URI    string `json:"uri"`
}

// recordOf reads an initialize request. A client of an unknown revision is offered the latest.
func recordOf(initialize *wire.Message, principal *Principal, only string) (sessionRecord, error) {
	record := sessionRecord{
		Principal: principal.Name, Only: only, Seen: time.Now(),
		Version: initialize.Body.Text("protocolVersion"), Capabilities: initialize.Body.Get("capabilities"),
	}
	if record.Version == "" || initialize.Kind != wire.Request {
		return record, invalidParams("Invalid params: initialize needs an id and a protocolVersion")
	}
	if !wire.IsSessionRevision(record.Version) {
		record.Version = wire.LatestSession
	}
	return record, checkCapabilities(record.Capabilities)
}

func (g *Gateway) newSession(from origin, record sessionRecord, principal *Principal, running *requests) *session {
	s := &session{g: g, id: from.link, requests: running, inbox: newInbox(g.config.Load().Limits.StreamBytes)}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.policy.Store(principal)
	s.settings.Store(&settings{Roots: record.Settings.Roots, RootsAsked: record.Settings.RootsAsked})
	s.peer = g.newPeer(from, record.Version, record.Capabilities, pool.ViewOptions{
		Roots: record.Settings.Roots,
		Notify: func(server string, m *wire.Message) {
			if from.sees(s.policy.Load(), server) {
				s.inbox.put(m)
			}
		},
	})
	s.session = s
	return s
}

// close ends the session on this replica.
func (s *session) close(cause error) {
	s.end(cause)
	s.requests.cancelAll(cause)
	s.view.Close()
}

// change stores a change to the settings, so that it is kept before it is acknowledged.
// The caller has made the same change to the view.
func (s *session) change(ctx context.Context, edit func(*settings)) error {
	s.settingMu.Lock()
	defer s.settingMu.Unlock()
	changed := *s.settings.Load()
	changed.Subscriptions = slices.Clone(changed.Subscriptions)
	edit(&changed)
	if s.stored {
		if err := s.g.sessions.edit(ctx, s.id, func(r *sessionRecord) { edit(&r.Settings) }); err != nil {
			return unavailable(err)
		}
		s.g.sessions.announce(sessionNews{ID: s.id, Kind: sessionChanged})
	}
	s.settings.Store(&changed)
	return nil
}

// adopt takes over settings that were made on another replica, or before a restart.
func (s *session) adopt(ctx context.Context, next settings) {
	s.settingMu.Lock()
	previous := s.settings.Swap(&next)
	s.settingMu.Unlock()
	s.view.SetRoots(next.Roots)
	if next.RootsAsked {
		s.roots.arrived()
	}
	// Failures are the server's: the view keeps what it was told, for the server's next start.
	if next.LogLevel != previous.LogLevel {
		_ = s.view.SetLogLevel(ctx, next.LogLevel)
	}
	for _, gone := range missingFrom(next.Subscriptions, previous.Subscriptions) {
		_ = s.view.Unsubscribe(ctx, gone.Server, gone.URI)
	}
	for _, added := range missingFrom(previous.Subscriptions, next.Subscriptions) {
		_ = s.view.Subscribe(ctx, added.Server, added.URI)
	}
}

// missingFrom returns those of others that are not in set.
func missingFrom(set, others []subscription) []subscription {
	has := make(map[subscription]bool, len(set))
	for _, s := range set {
		has[s] = true
	}
	return slices.DeleteFunc(slices.Clone(others), func(s subscription) bool { return has[s] })
}
