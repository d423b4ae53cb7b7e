package gateway

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// An inbox holds a client's notifications until its stream can take them, so that a slow reader holds up nobody.
type inbox struct {
	limit int           // bytes
	ready chan struct{} // holds a token while there may be something to take

	mu      sync.Mutex
	waiting []*wire.Message
	changes map[string]bool // the waiting notices of a change, each of which is worth sending once
	bytes   int
	skipped int
}

func newInbox(limit int) *inbox { return &inbox{limit: limit, ready: make(chan struct{}, 1)} }

// put never blocks. A full inbox drops log messages and their like, and says so on the next one.
// Notices of a change are never dropped: there is at most one for each list and subscription.
func (b *inbox) put(m *wire.Message) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if change, ok := changeOf(m); ok {
		if b.changes[change] {
			return
		}
		if b.changes == nil {
			b.changes = map[string]bool{}
		}
		b.changes[change] = true
	} else {
		if b.bytes > 0 && b.bytes+m.Size() > b.limit {
			b.skipped++
			return
		}
		m, b.skipped = withSkipped(m, b.skipped), 0
		b.bytes += m.Size()
	}
	b.waiting = append(b.waiting, m)
	select {
	case b.ready <- struct{}{}:
	default:
	}
}

func (b *inbox) take() []*wire.Message {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken := b.waiting
	b.waiting, b.changes, b.bytes = nil, nil, 0
	return taken
}

var listChanges = []string{wire.ToolsChanged, wire.PromptsChanged, wire.ResourcesChanged}

// changeOf names what a notification says has changed.
func changeOf(m *wire.Message) (string, bool) {
	if m.Method == wire.ResourceUpdated {
		return m.Method + string(m.Body.Get("uri")), true
	}
	return m.Method, slices.Contains(listChanges, m.Method)
}

// withSkipped tells the reader how many messages it lost before this one.
func withSkipped(m *wire.Message, skipped int) *wire.Message {
	if skipped == 0 {
		return m
	}
	return withMeta(m, wire.MetaSkipped, wire.Raw(strconv.Itoa(skipped)))
}

// withMeta leaves m alone, since other clients may be reading it.
func withMeta(m *wire.Message, key string, value wire.Raw) *wire.Message {
	changed := *m
	changed.Meta = m.Meta.With(key, value)
	return &changed
}

// drain sends each notification as it comes, until ctx ends or sending fails.
func (b *inbox) drain(ctx context.Context, send func(*wire.Message) error) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-b.ready:
		}
		for _, m := range b.take() {
			if err := send(m); err != nil {
				return err
			}
		}
	}
}
