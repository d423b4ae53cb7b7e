package acp

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// statusMethod is the notification that tells the editor of a server's state.
const statusMethod = "_holdfast/server_status"

const (
	// daemonTimeout is for a daemon that hangs. One that works answers within five seconds.
	daemonTimeout = 10 * time.Second
	// The pause between attempts to find a daemon, which keeps a group's events meanwhile.
	minPause, maxPause = 25 * time.Millisecond, 500 * time.Millisecond
)

// A session is one of the agent's that has servers behind holdfast.
type session struct {
	daemon Daemon
	editor *output
	group  string // of its shims, which may start before the agent has chosen an id

	id        string        // the agent's; written before the session can be found or announced
	announced chan struct{} // closed once the editor knows the id
	released  context.Context
	release   context.CancelFunc
}

func newSession(daemon Daemon, editor *output) *session {
	s := &session{daemon: daemon, editor: editor, group: rand.Text(), announced: make(chan struct{})}
	s.released, s.release = context.WithCancel(context.Background())
	return s
}

// prepare waits for the session's servers to recover. Its prompt goes on whatever happens:
// without a daemon there is nothing to recover, and the shims start one when they need it.
func (s *session) prepare(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, daemonTimeout)
	defer cancel()
	_ = s.daemon.PrepareGroup(ctx, s.group)
}

// run reports the session's events until it is released, or ctx ends. In the second case
// its servers linger as any client's do, so that they are warm when the editor returns.
func (s *session) run(ctx context.Context) {
	open, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(s.released, stop)()
	for pause := minPause; open.Err() == nil; pause = min(2*pause, maxPause) {
		s.watch(open)
		select {
		case <-time.After(pause):
		case <-open.Done():
		}
	}
	if s.released.Err() != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), daemonTimeout)
		defer cancel()
		_ = s.daemon.ReleaseGroup(ctx, s.group) // a daemon that has gone holds nothing
	}
}

// watch passes on the events of the daemon that runs now, if one does.
func (s *session) watch(ctx context.Context) {
	events, err := s.daemon.WatchGroup(ctx, s.group)
	if err != nil {
		return
	}
	for event, err := range events {
		select {
		case <-s.announced:
		case <-ctx.Done():
		}
		if err != nil || ctx.Err() != nil {
			return
		}
		s.report(event)
	}
}

func (s *session) report(event pool.Event) {
	event.Principal = "" // always the local user
	params, _ := wire.ParseObject(wire.Marshal(event))
	s.editor.write(wire.NewNotification(statusMethod, params.With("sessionId", wire.Quote(s.id))).Append(nil))
}
