package acp

import (
	"context"
	"sync"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// protocolVersion is the one whose messages the proxy knows.
const protocolVersion = "1"

// A conversation follows the few requests that matter to holdfast, and the agent's answers to them.
type conversation struct {
	shim     Shim
	daemon   Daemon
	editor   *output
	watchers sync.WaitGroup // one for each session

	mu       sync.Mutex          // guards the rest, and is never held during a write or a wait
	foreign  bool                // the two sides have agreed on another version, so all passes untouched
	sessions map[string]*session // by the agent's id
	pending  map[string]sequel   // by requestKey
}

// A sequel deals with the agent's answer to a request, and passes it on.
type sequel func(answer)

// An answer is a response of the agent's.
type answer struct {
	line     []byte
	envelope wire.Object
}

func (a answer) failed() bool { return a.envelope.Get("error").Kind() == '{' }

func newConversation(shim Shim, daemon Daemon, editor *output) *conversation {
	return &conversation{shim: shim, daemon: daemon, editor: editor, sessions: map[string]*session{}, pending: map[string]sequel{}}
}

// fromEditor returns the line that the agent is to get, once it is to get it.
func (c *conversation) fromEditor(ctx context.Context, m queued) []byte {
	id := m.envelope.Get("id")
	if !wire.IsID(id) {
		return m.line
	}
	switch m.envelope.Text("method") {
	case "initialize":
		c.expect(id, c.advertise)
	case "session/new", "session/load", "session/resume":
		return c.open(ctx, m)
	case "session/prompt":
		if s := c.sessionOf(m); s != nil {
			s.prepare(m.patience)
		}
	case "session/close":
		if s := c.sessionOf(m); s != nil {
			c.expect(id, func(a answer) { c.closed(s, a) })
		}
	}
	return m.line
}

// fromAgent passes a line on to the editor.
func (c *conversation) fromAgent(line []byte) {
	envelope, _ := wire.ParseObject(line)
	if then := c.sequelOf(envelope); then != nil {
		then(answer{line, envelope})
	} else {
		c.editor.write(line)
	}
}

func (c *conversation) expect(id wire.Raw, then sequel) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending[requestKey(id)] = then
}

func (c *conversation) sequelOf(envelope wire.Object) sequel {
	if envelope.Get("method") != nil { // the agent's own requests have ids of their own
		return nil
	}
	key := requestKey(envelope.Get("id"))
	c.mu.Lock()
	defer c.mu.Unlock()
	then := c.pending[key]
	delete(c.pending, key)
	return then
}

// requestKey is the same however an id's text is escaped.
func requestKey(id wire.Raw) string {
	if id.Kind() == '"' {
		id = wire.Quote(wire.Unquote(id))
	}
	return string(id)
}

func (c *conversation) sessionOf(m queued) *session {
	id := m.envelope.Object("params").Text("sessionId")
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sessions[id]
}

// advertise adds the proxy's notification to the agent's capabilities.
func (c *conversation) advertise(a answer) {
	result := a.envelope.Object("result")
	known := string(result.Get("protocolVersion")) == protocolVersion
	c.mu.Lock()
	c.foreign = !known && !a.failed()
	c.mu.Unlock()
	if known {
		capabilities := result.Object("agentCapabilities")
		meta := capabilities.Object("_meta").With("holdfast", wire.Raw(`{"serverStatus":true}`))
		result = result.With("agentCapabilities", capabilities.With("_meta", meta.Raw()).Raw())
		a.line = a.envelope.With("result", result.Raw()).Raw()
	}
	c.editor.write(a.line)
}

// open returns a request that opens a session, with its servers behind shims.
func (c *conversation) open(ctx context.Context, m queued) []byte {
	c.mu.Lock()
	foreign := c.foreign
	c.mu.Unlock()
	// An open session keeps its group, since its agent may keep the shims that it has.
	s := c.sessionOf(m)
	isNew := s == nil
	if isNew {
		s = newSession(c.daemon, c.editor)
	}
	params := m.envelope.Object("params")
	servers := c.shim.wrapAll(params.Get("mcpServers"), s.group, params.Text("cwd"))
	if foreign || servers == nil {
		return m.line
	}
	if isNew {
		c.watchers.Go(func() { s.run(ctx) })
		c.expect(m.envelope.Get("id"), func(a answer) { c.opened(s, params.Text("sessionId"), a) })
	}
	return m.envelope.With("params", params.With("mcpServers", servers).Raw()).Raw()
}

// opened names a session: as the editor asked, or else as the agent chose.
func (c *conversation) opened(s *session, id string, a answer) {
	if id == "" {
		id = a.envelope.Object("result").Text("sessionId")
	}
	if id == "" || a.failed() {
		s.release()
		c.editor.write(a.line)
		return
	}
	s.id = id
	c.mu.Lock()
	replaced := c.sessions[id]
	c.sessions[id] = s
	c.mu.Unlock()
	if replaced != nil {
		replaced.release()
	}
	// Its first prompt must find the session, and the editor must know of it before its first event.
	c.editor.write(a.line)
	close(s.announced)
}

func (c *conversation) closed(s *session, a answer) {
	if !a.failed() {
		c.mu.Lock()
		if c.sessions[s.id] == s {
			delete(c.sessions, s.id)
		}
		c.mu.Unlock()
		s.release()
	}
	c.editor.write(a.line)
}
