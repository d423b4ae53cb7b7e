package main

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
)

const (
	sessionRevision   = "2025-11-25"
	statelessRevision = "2026-07-28"
	clientInfo        = `{"name":"bench","version":"1"}`
)

// serial makes ids, keys and texts that no other client has, so that a crossed answer is a wrong one.
var serial atomic.Int64

// A link carries one request at a time: a [connection] or a [pipe].
type link interface {
	// exchange returns the answer, or a stream that ends in it, which is good until the next request.
	exchange(header string, request []byte) ([]byte, error)
	notify(notification []byte) error
}

// A caller is one MCP client.
type caller struct {
	link   link
	prefix string // what comes before the names of tools
	meta   string // the members that a stateless client puts in every _meta
	body   []byte
}

// connect is a new client on a connection of its own, past its handshake.
func (e endpoint) connect() (*caller, *connection, error) {
	conn, err := e.dial()
	if err != nil {
		return nil, nil, err
	}
	c := &caller{link: conn, prefix: e.prefix}
	if !e.stateless {
		return c, conn, c.initialize()
	}
	capabilities := `{}`
	if e.tasks {
		capabilities = `{"extensions":{"io.modelcontextprotocol/tasks":{}}}`
	}
	c.meta = fmt.Sprintf(`"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientInfo":%s,`+
		`"io.modelcontextprotocol/clientCapabilities":%s`, statelessRevision, clientInfo, capabilities)
	return c, conn, nil
}

func (l *lab) connect(e endpoint) (*caller, *connection) {
	c, conn, err := e.connect()
	check(err)
	l.cleanup(func() { _ = conn.Close() })
	return c, conn
}

func (l *lab) caller(e endpoint) *caller {
	c, _ := l.connect(e)
	return c
}

type request struct {
	method string
	name   string // what a stateless client repeats in a header
	params []byte // members, without braces
	meta   string // likewise
}

func (c *caller) toolCall(tool, arguments, meta string) request {
	tool = c.prefix + tool
	return request{"tools/call", tool, fmt.Appendf(nil, `"name":%q,"arguments":%s`, tool, arguments), meta}
}

func (c *caller) encode(r request) (header string, body []byte) {
	if c.meta != "" {
		r.meta = strings.TrimPrefix(r.meta+","+c.meta, ",")
		header = "Mcp-Protocol-Version: " + statelessRevision + "\r\nMcp-Method: " + r.method + "\r\n"
		if r.name != "" {
			header += "Mcp-Name: " + r.name + "\r\n"
		}
	}
	c.body = fmt.Appendf(c.body[:0], `{"jsonrpc":"2.0","id":%d,"method":%q,"params":{`, serial.Add(1), r.method)
	c.body = append(c.body, r.params...)
	if r.meta != "" {
		if len(r.params) > 0 {
			c.body = append(c.body, ',')
		}
		c.body = fmt.Appendf(c.body, `"_meta":{%s}`, r.meta)
	}
	c.body = append(c.body, "}}"...)
	return header, c.body
}

// ask returns an answer that holds want.
func (c *caller) ask(r request, want string) ([]byte, error) {
	answer, err := c.link.exchange(c.encode(r))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.method, err)
	}
	return answer, expect(answer, want)
}

// errLost is a call that holdfast answered in its server's place.
var errLost = errors.New("the call was lost")

func expect(answer []byte, want string) error {
	switch {
	case bytes.Contains(answer, []byte(want)):
		return nil
	case bytes.Contains(answer, []byte(`"holdfast/outcome"`)):
		return fmt.Errorf("%w: %.500s", errLost, answer)
	default:
		return fmt.Errorf("want an answer with %.60s, got %.500s", want, answer)
	}
}

func (c *caller) initialize() error {
	const params = `"protocolVersion":"` + sessionRevision + `","capabilities":{},"clientInfo":` + clientInfo
	if _, err := c.ask(request{method: "initialize", params: []byte(params)}, `"serverInfo"`); err != nil {
		return err
	}
	return c.link.notify([]byte(`{"jsonrpc":"2.0","method":"notifications/initialized"}`))
}

// whoami asks an echo server for its process and that one's parent.
func (c *caller) whoami() (server, parent pid, err error) {
	answer, err := c.ask(c.toolCall("whoami", `{}`, ""), `"pid `)
	if err == nil {
		_, err = fmt.Sscanf(between(answer, `"pid `, `"`), "%d parent %d", &server, &parent)
	}
	return server, parent, err
}

// between returns what lies between the first open and the next end, or "".
func between(text []byte, open, end string) string {
	_, text, _ = bytes.Cut(text, []byte(open))
	text, _, _ = bytes.Cut(text, []byte(end))
	return string(text)
}
