package gateway

import (
	"bytes"
	"context"
	"net/http"
	"sync"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// A batch is the outlet of each of its requests. It collects their answers, and passes the rest on.
type batch struct {
	out outlet

	mu      sync.Mutex
	answers []*wire.Message
}

// send drops the event id: the stream is several calls', and no one of them can resume it.
func (b *batch) send(_ string, m *wire.Message) error {
	if m == nil {
		return nil
	}
	return b.out.send("", m)
}

func (b *batch) answer(_ int, _ string, m *wire.Message) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.answers = append(b.answers, wire.Reply(m.ID.Clone(), m.Kind, m.RawBody()))
}

func (b *batch) encode() []byte {
	encoded := make([][]byte, len(b.answers))
	for i, m := range b.answers {
		encoded[i] = m.Append(nil)
	}
	return append(append([]byte{'['}, bytes.Join(encoded, []byte{','})...), ']')
}

// parse returns the messages of a batch that are well formed, and answers the others.
func (b *batch) parse(s *session, data []byte) ([]*wire.Message, error) {
	if s == nil || s.version != wire.Revision20250326 {
		return nil, wire.Errorf(wire.CodeInvalidRequest, "Invalid request: only sessions of revision %s have batches", wire.Revision20250326)
	}
	elements, err := wire.SplitBatch(data)
	var messages []*wire.Message
	for _, element := range elements {
		m, err := wire.ParseFromClient(element)
		if err == nil && m.Method == "initialize" {
			err = wire.Errorf(wire.CodeInvalidRequest, "Invalid request: initialize cannot be part of a batch")
		}
		if err != nil {
			b.answer(0, "", failureFor(m, err))
			continue
		}
		messages = append(messages, m)
	}
	return messages, err
}

// run serves the messages side by side, each on a copy of base.
func (b *batch) run(ctx context.Context, base exchange, messages []*wire.Message) {
	var requests sync.WaitGroup
	for _, m := range messages {
		x := base
		x.request, x.out = m, b
		if m.Kind == wire.Request {
			ctx := x.register(ctx)
			requests.Go(func() { x.serve(ctx) })
		} else {
			_ = x.receive(ctx) // JSON-RPC has no place for this error
		}
	}
	requests.Wait()
}

// failureFor answers a message that may not have been parsed at all.
func failureFor(m *wire.Message, err error) *wire.Message {
	var id wire.Raw
	if m != nil {
		id = m.ID
	}
	return wire.NewFailure(id, asRefusal(err).cause)
}

func (g *Gateway) postBatch(w http.ResponseWriter, r *http.Request, only string, body []byte) error {
	principal, err := g.authenticate(r, "", body)
	if err == nil {
		err = checkContentType(r)
	}
	if err != nil {
		return err
	}
	s, err := g.httpSession(r, principal, only)
	if err != nil {
		return err
	}
	defer s.leave()
	out := &httpOutlet{w: w}
	defer out.close()
	b := &batch{out: out}
	messages, err := b.parse(s, body)
	if err != nil {
		return err
	}
	for _, m := range messages {
		if _, err := g.authenticate(r, m.Method, body); err != nil {
			return err
		}
	}

	b.run(r.Context(), exchange{g: g, peer: s.peer, principal: principal, http: r}, messages)
	switch {
	case out.streaming():
		for _, m := range b.answers {
			out.answer(http.StatusOK, "", m)
		}
	case len(b.answers) > 0:
		writeJSON(w, http.StatusOK, b.encode())
	default:
		w.WriteHeader(http.StatusAccepted)
	}
	return nil
}
