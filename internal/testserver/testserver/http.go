package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
)

const sessionHeader = "Mcp-Session-Id"

func serveHTTP(s *server, address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /mcp", s.post)
	mux.HandleFunc("GET /mcp", s.openStream)
	mux.HandleFunc("DELETE /mcp", func(_ http.ResponseWriter, r *http.Request) { s.sessions.Delete(r.Header.Get(sessionHeader)) })
	mux.HandleFunc("GET /sse", s.openOldStream)
	mux.HandleFunc("POST /messages", s.postOld)
	record(testserver.Listening, listener.Addr().String())
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.Token != "" && r.Header.Get("Authorization") != "Bearer "+s.Token {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "wrong token", http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	}))
}

func (s *server) post(w http.ResponseWriter, r *http.Request) {
	m, ok := readMessage(w, r)
	if !ok {
		return
	}
	out := &response{w: w, plain: s.PlainAnswers}
	defer out.close()
	// Only in the stateless era does a client cancel by hanging up.
	ctx, client := context.WithoutCancel(r.Context()), new(session)
	switch {
	case m.stateless() && s.Era != testserver.SessionEra:
		ctx = r.Context()
		if r.Header.Get("Mcp-Method") != m.Method || r.Header.Get("Mcp-Protocol-Version") != statelessRevision {
			out.status = http.StatusBadRequest
			(&request{message: m, link: out.link()}).fail(codeHeaderMismatch, "the headers do not match the body")
			return
		}
	case m.Method == "initialize" && s.Era == testserver.StatelessEra:
		out.status = http.StatusBadRequest
	case m.Method == "initialize":
		w.Header().Set(sessionHeader, s.register(client))
	default:
		if client = s.find(w, r.Header.Get(sessionHeader)); client == nil {
			return
		}
	}
	if m.ID == nil || m.Method == "" {
		w.WriteHeader(http.StatusAccepted)
	}
	s.accept(ctx, m, client, out.link())()
}

func (s *server) openStream(w http.ResponseWriter, r *http.Request) {
	if client := s.find(w, r.Header.Get(sessionHeader)); client != nil {
		holdStream(w, r, client, ": open")
	}
}

func (s *server) openOldStream(w http.ResponseWriter, r *http.Request) {
	client := new(session)
	id := s.register(client)
	defer s.sessions.Delete(id)
	holdStream(w, r, client, "event: endpoint\ndata: /messages?session="+id)
}

func (s *server) postOld(w http.ResponseWriter, r *http.Request) {
	m, ok := readMessage(w, r)
	if !ok {
		return
	}
	if client := s.find(w, r.URL.Query().Get("session")); client != nil {
		w.WriteHeader(http.StatusAccepted)
		go s.accept(context.Background(), m, client, *client.stream.Load())()
	}
}

// holdStream makes a GET the session's stream until the client hangs up, or a tool drops it.
func holdStream(w http.ResponseWriter, r *http.Request, client *session, first string) {
	ctx, hangUp := context.WithCancel(r.Context())
	defer hangUp()
	out := &response{w: w}
	defer out.close()
	client.stream.Store(&link{send: out.send, drop: func() { out.close(); hangUp() }})
	out.event(first)
	<-ctx.Done()
}

func (s *server) register(client *session) (id string) {
	id = rand.Text()
	s.sessions.Store(id, client)
	return id
}

// find answers the request itself if there is no such session.
func (s *server) find(w http.ResponseWriter, id string) *session {
	client, ok := s.sessions.Load(id)
	switch {
	case ok:
		return client.(*session)
	case id == "":
		http.Error(w, "no session", http.StatusBadRequest)
	default:
		http.Error(w, "unknown session", cmp.Or(s.ForgottenAs, http.StatusNotFound))
	}
	return nil
}

func readMessage(w http.ResponseWriter, r *http.Request) (m message, ok bool) {
	body, err := io.ReadAll(r.Body)
	if err == nil {
		m, err = decode(body)
	}
	if err != nil {
		record(testserver.Garbled, "")
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
	return m, err == nil
}

// response is an HTTP response that other goroutines may try to write to, even after its handler has returned.
type response struct {
	w      http.ResponseWriter
	plain  bool // an answer that comes first is sent as JSON
	status int  // if set, the first message is sent as JSON with this status

	mu        sync.Mutex // guards the fields below, and orders writes
	streaming bool
	closed    bool
}

func (o *response) link() link {
	return link{send: o.send, drop: func() { panic(http.ErrAbortHandler) }}
}

func (o *response) send(line []byte) {
	if !o.sendPlain(line) {
		o.event("data: " + string(line))
	}
}

func (o *response) sendPlain(line []byte) (sent bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	isAnswer := !bytes.Contains(line, []byte(`"jsonrpc":"2.0","method":`))
	if o.closed || o.streaming || o.status == 0 && (!o.plain || !isAnswer) {
		return false
	}
	o.w.Header().Set("Content-Type", "application/json")
	o.w.WriteHeader(cmp.Or(o.status, http.StatusOK))
	_, _ = o.w.Write(line) // the client may have hung up
	o.closed = true
	return true
}

func (o *response) event(text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closed {
		o.streaming = true
		o.w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(o.w, "%s\n\n", text)
		o.w.(http.Flusher).Flush()
	}
}

func (o *response) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
}
