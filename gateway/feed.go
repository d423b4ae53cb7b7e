package gateway

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// feedLinger is how long notifications are still stored after the stream broke, for a client that resumes on another replica.
const feedLinger = time.Minute

// A feed is a session's GET stream. Its notifications are stored before they are
// shown. Whoever opens it appends a claim, which fences the replica that had it before.
type feed struct {
	mu     sync.Mutex
	cancel context.CancelFunc // ends the latest turn

	turn sync.Mutex // held by the one goroutine that uses the fields below
	log  *store.Log
	end  uint64 // the log's last record, as far as this replica knows
	sent uint64 // the last record that was written to a stream
	// current says that the inbox has everything since end, and nothing from before.
	current bool
}

var feedClaim = []byte("claim")

// takeTurn ends the previous stream, waits for it, and returns the context of the next.
func (f *feed) takeTurn(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	f.mu.Lock()
	if f.cancel != nil {
		f.cancel()
	}
	f.cancel = cancel
	f.mu.Unlock()
	f.turn.Lock()
	return ctx, func() {
		cancel()
		f.turn.Unlock()
	}
}

// serveFeed replays what followed an event, if after names one, and goes on live. Its errors come before anything is written.
func (x *exchange) serveFeed(ctx context.Context, after uint64) error {
	s := x.peer.session
	turn, endTurn := s.feed.takeTurn(s.life)
	missed, err := s.claimFeed(ctx, after)
	if err != nil {
		endTurn()
		return err
	}
	open, stop := x.whileWelcome(ctx)
	defer stop()
	defer context.AfterFunc(turn, stop)()

	show := func(seq uint64, m *wire.Message) error {
		id := ""
		if seq > 0 && (m != nil || s.version >= wire.LatestSession) {
			id = cursor{call: feedStream, seq: seq}.String()
		}
		err := x.out.send(id, m)
		if err == nil {
			s.feed.sent = max(s.feed.sent, seq)
		}
		return err
	}
	for _, record := range missed {
		if m, err := wire.ParseFromServer(record.Data); err == nil { // or it is a claim
			_ = show(record.Seq, m) // if it fails, so does the next
		}
	}
	if show(s.feed.end, nil) == nil {
		s.pumpFeed(open, show)
	}

	lingering := s.feed.current && turn.Err() == nil && x.g.background(func(ctx context.Context) {
		defer endTurn()
		ctx, cancel := context.WithTimeout(ctx, feedLinger)
		defer cancel()
		defer context.AfterFunc(turn, cancel)()
		s.pumpFeed(ctx, func(uint64, *wire.Message) error { return nil })
	})
	if !lingering {
		endTurn()
	}
	return nil
}

// claimFeed makes this replica the feed's writer, and returns the records that the client has missed.
func (s *session) claimFeed(ctx context.Context, after uint64) (missed []store.Record, err error) {
	f := &s.feed
	if f.log == nil {
		f.log = s.g.store.Log("feed/" + s.id)
	}
	for {
		last, err := f.log.Last(ctx)
		switch {
		case isNotFound(err) && after > 0:
			return nil, errExpired
		case err != nil && !isNotFound(err):
			return nil, err
		case after > last.Seq:
			return nil, errBadEventID
		}
		ours := f.current && f.end == last.Seq
		from := last.Seq
		if after > 0 {
			from = after
		} else if ours {
			from = f.sent
		}
		if missed, err = readFeed(ctx, f.log, from, last.Seq); err != nil {
			return nil, err
		}
		end, err := f.log.Append(ctx, last.Seq, feedClaim)
		if errors.Is(err, store.ErrConflict) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if f.end, f.sent, f.current = end, from, true; !ours {
			s.startAfresh()
		}
		return missed, nil
	}
}

func readFeed(ctx context.Context, log *store.Log, after, end uint64) (records []store.Record, err error) {
	if after >= end {
		return nil, nil
	}
	for record, err := range log.Read(ctx, after) {
		if isNotFound(err) {
			return nil, errExpired
		}
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}

// startAfresh is for a feed that another replica, or another run, has had. What this one heard meanwhile was sent
// by that one; and since a list may have changed when nobody listened, the client is told to read them again.
func (s *session) startAfresh() {
	s.inbox.take()
	for _, server := range s.view.Servers() {
		s.view.Known(server.Name) // a view hears only of the servers that it has looked at
	}
	for _, method := range listChanges {
		s.inbox.put(wire.NewNotification(method, nil))
	}
}

// pumpFeed stores and shows notifications until ctx ends or another replica claims the feed.
func (s *session) pumpFeed(ctx context.Context, show func(seq uint64, m *wire.Message) error) {
	f := &s.feed
	var gone error
	_ = s.inbox.drain(ctx, func(m *wire.Message) error {
		s.touch()
		seq, err := f.append(context.WithoutCancel(ctx), m)
		if errors.Is(err, store.ErrConflict) {
			f.current = false
			return err
		}
		if gone == nil { // the rest are stored all the same, and ctx ends with the connection
			gone = show(seq, m)
		}
		return nil
	})
}

// append returns 0 if the message could not be stored. It then goes out with no id.
func (f *feed) append(ctx context.Context, m *wire.Message) (uint64, error) {
	data := m.Append(nil)
	seq, err := f.log.Append(ctx, f.end, data)
	if errors.Is(err, store.ErrConflict) || isNotFound(err) { // it may have been quiet for so long that it expired
		seq, err = f.log.Append(ctx, 0, data)
	}
	if err != nil {
		return 0, err
	}
	f.end = seq
	return seq, nil
}
