package cluster

import (
	"sync"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// A sender joins a relay's lines into few writes, since each is a round trip.
type sender struct {
	tunnel *tunnel
	filled chan struct{} // wakes run

	mu      sync.Mutex // guards the rest
	room    sync.Cond
	lines   []byte
	stopped bool
}

func newSender(t *tunnel) *sender {
	s := &sender{tunnel: t, filled: make(chan struct{}, 1)}
	s.room.L = &s.mu
	return s
}

// send waits for room, which slows only the call that has so much to say.
func (s *sender) send(e wire.Envelope, m *wire.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.lines) >= window && !s.stopped {
		s.room.Wait()
	}
	s.add(e, m)
}

// announce sends a notification of no call without waiting. Log messages are
// dropped when the tunnel is behind, and the rest only when it is hopelessly so.
func (s *sender) announce(m *wire.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.lines) < window || m.Method != wire.LogMessage && len(s.lines) < 2*wire.DefaultMaxBytes {
		s.add(wire.Envelope{}, m)
	}
}

func (s *sender) add(e wire.Envelope, m *wire.Message) {
	if !s.stopped {
		s.lines = e.AppendLine(s.lines, m)
		wake(s.filled)
	}
}

// run writes until the tunnel ends. Once leave is closed it ends the tunnel
// itself, after a farewell.
func (s *sender) run(leave <-chan struct{}, farewell func() *wire.Farewell) {
	defer s.tunnel.Close()
	for {
		select {
		case <-s.filled:
			_, _ = s.tunnel.Write(s.take(false)) // a failure ends the tunnel
		case <-leave:
			// In this order, a call that the farewell leaves out has its end in the lines.
			last := wire.Envelope{Farewell: farewell()}
			_, _ = s.tunnel.Write(last.AppendLine(s.take(true), nil))
			return
		case <-s.tunnel.ctx.Done():
			s.take(true)
			return
		}
	}
}

func (s *sender) take(last bool) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := s.lines
	s.lines, s.stopped = nil, last
	s.room.Broadcast()
	return lines
}
