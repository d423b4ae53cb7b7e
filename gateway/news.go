package gateway

import (
	"context"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// sessionNews is what one replica tells the others of a session. It can be lost: the sweep catches up.
type sessionNews struct {
	From      string   `json:"from"`
	ID        string   `json:"id"`
	Kind      string   `json:"kind"`
	Principal string   `json:"principal,omitzero"`
	Request   wire.Raw `json:"request,omitzero"`
}

const sessionTopic = "sessions"

const (
	sessionOpened    = "opened"
	sessionChanged   = "changed"
	sessionEnded     = "ended"
	requestCancelled = "cancelled"
)

func (ss *sessions) announce(news sessionNews) {
	if ss.g.store.Clustered() {
		news.From = ss.g.store.Replica()
		ss.g.store.Broadcast(sessionTopic, wire.Marshal(news))
	}
}

func (ss *sessions) hear(data []byte) {
	var news sessionNews
	if wire.Unmarshal(data, &news) != nil || news.From == ss.g.store.Replica() {
		return
	}
	s := ss.local(news.ID)
	switch {
	case news.Kind == sessionOpened:
		ss.mu.Lock()
		defer ss.mu.Unlock()
		ss.count(news.ID, news.Principal)
	case news.Kind == sessionEnded:
		ss.drop(news.ID)
	case news.Kind == requestCancelled && s != nil:
		s.requests.cancel(news.Request)
	case news.Kind == sessionChanged && s != nil:
		ss.g.background(func(ctx context.Context) {
			if record, _, err := ss.read(ctx, s.id); err == nil {
				s.adopt(ctx, record.Settings)
			}
		})
	}
}
