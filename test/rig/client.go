package rig

import (
	"context"
	"encoding/json/jsontext"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
)

// The newest revision of each era.
const (
	SessionRevision   = "2025-11-25"
	StatelessRevision = "2026-07-28"
)

// Client is a raw MCP client, over HTTP or stdio. It never retries, and its methods may be called concurrently.
// Those that return a [Message] report a failure in it, and never end the test.
type Client struct {
	URL          string
	Version      string
	Header       http.Header
	Capabilities Object
	Answer       func(question Message) (result any) // answers requests from the server; nil leaves them open
	OnMessage    func(Message)                       // sees all that [Client.Received] will, in order, as it comes

	world *World
	pipe  *pipe // nil over HTTP
	ids   *atomic.Int64
	inbox *inbox
}

// inbox holds all that a client has received, other than responses.
type inbox struct {
	mu       sync.Mutex // guards messages
	messages []Message
}

// Option changes a client before its handshake.
type Option = func(*Client)

// Stateless makes a client speak 2026-07-28.
func Stateless(c *Client) { c.Version = StatelessRevision }

// Sessioned makes a client speak 2025-11-25, as it does by default.
func Sessioned(c *Client) { c.Version = SessionRevision }

// Eras has the option for each era, for tests that must hold in both.
var Eras = map[string]Option{"session": Sessioned, "stateless": Stateless}

// Tasked makes a client stateless, and has it declare the Tasks extension.
func Tasked(c *Client) {
	Stateless(c)
	c.Capabilities["extensions"] = Object{"io.modelcontextprotocol/tasks": Object{}}
}

// Answering makes a client declare a capability, such as "elicitation", and give one result to every request.
func Answering(capability string, result Object) Option {
	return func(c *Client) {
		c.Capabilities[capability] = Object{}
		c.Answer = func(Message) any { return result }
	}
}

// Bearer makes a client send a token.
func Bearer(token string) Option {
	return func(c *Client) { c.Header.Set("Authorization", "Bearer "+token) }
}

// NewClient returns an HTTP client that has sent nothing yet.
func (w *World) NewClient(url string, options ...Option) *Client {
	c := &Client{
		URL: url, Version: SessionRevision, Header: http.Header{}, Capabilities: Object{},
		world: w, ids: new(atomic.Int64), inbox: new(inbox),
	}
	for _, option := range options {
		option(c)
	}
	return c
}

// Connect returns an HTTP client that has shaken hands, if its era does that.
func (w *World) Connect(url string, options ...Option) *Client {
	w.Helper()
	c := w.NewClient(url, options...)
	c.Initialize()
	return c
}

// Initialize shakes hands, if the client's era does that, and ends the test if it fails.
func (c *Client) Initialize() {
	c.world.Helper()
	if c.Version == StatelessRevision {
		return
	}
	m := c.Request("initialize", Object{"protocolVersion": c.Version, "capabilities": c.Capabilities, "clientInfo": clientInfo})
	version, ok := m.Get("result", "protocolVersion").(string)
	if !ok {
		c.world.Fatalf("initialize: %v", m)
	}
	c.Header.Set("Mcp-Protocol-Version", version)
	c.world.Must(c.Notify("notifications/initialized", Object{}).Err)
}

var clientInfo = Object{"name": "rig", "version": "1"}

// At returns the same client, with the same session, pointed at another URL.
func (c *Client) At(url string) *Client {
	moved := *c
	moved.URL, moved.Header = url, c.Header.Clone()
	return &moved
}

// Tools returns the names on the first page of tools/list, and ends the test if there is none.
func (c *Client) Tools() (names []string) {
	c.world.Helper()
	m := c.Request("tools/list", nil)
	tools, ok := m.Get("result", "tools").([]any)
	if !ok {
		c.world.Fatalf("tools/list: %v", m)
	}
	for _, tool := range tools {
		names = append(names, tool.(Object)["name"].(string))
	}
	return names
}

// CallParams are the params of tools/call. The arguments may be nil or a [jsontext.Value].
func CallParams(tool string, arguments any, meta ...Object) Object {
	params := Object{"name": tool, "arguments": arguments}
	if arguments == nil {
		params["arguments"] = Object{}
	}
	if len(meta) > 0 {
		params["_meta"] = meta[0]
	}
	return params
}

// Call calls a tool, with _meta if it is given.
func (c *Client) Call(tool string, arguments any, meta ...Object) Message {
	return c.Request("tools/call", CallParams(tool, arguments, meta...))
}

// Go is [Client.Call] in the background.
func (c *Client) Go(tool string, arguments any, meta ...Object) <-chan Message {
	answer := make(chan Message, 1)
	go func() { answer <- c.Call(tool, arguments, meta...) }()
	return answer
}

// Request sends a request under the next id, and waits for its response.
func (c *Client) Request(method string, params Object) Message {
	return c.RequestAs(c.world.Context(), c.ids.Add(1), method, params)
}

// RequestAs is [Client.Request] under an id of the caller's choice. Over HTTP, it hangs up when ctx ends.
func (c *Client) RequestAs(ctx context.Context, id any, method string, params Object) Message {
	ctx, cancel := context.WithTimeout(ctx, testserver.Patience)
	defer cancel()
	header := c.Header.Clone()
	if c.Version == StatelessRevision {
		params = c.describe(method, params, header)
	}
	body := encode(Object{"jsonrpc": "2.0", "id": id, "method": method, "params": params})
	if c.pipe != nil {
		return c.pipe.ask(ctx, jsontext.Value(encode(id)), body)
	}
	return c.exchange(ctx, http.MethodPost, header, body)
}

// describe adds what every stateless request must say about itself, to a copy of its params and to its header.
func (c *Client) describe(method string, params Object, header http.Header) Object {
	meta := Object{
		"io.modelcontextprotocol/protocolVersion":    StatelessRevision,
		"io.modelcontextprotocol/clientCapabilities": c.Capabilities,
		"io.modelcontextprotocol/clientInfo":         clientInfo,
	}
	given, _ := params["_meta"].(Object)
	maps.Copy(meta, given)
	described := Object{}
	maps.Copy(described, params)
	described["_meta"] = meta
	header.Set("Mcp-Protocol-Version", StatelessRevision)
	header.Set("Mcp-Method", method)
	for _, key := range []string{"name", "uri", "taskId"} {
		if name, ok := params[key].(string); ok {
			header.Set("Mcp-Name", name)
		}
	}
	return described
}

// Notify sends a notification.
func (c *Client) Notify(method string, params Object) Message {
	return c.Post(string(encode(Object{"jsonrpc": "2.0", "method": method, "params": params})))
}

// Post sends a body exactly as given. Over stdio it waits for nothing.
func (c *Client) Post(body string) Message {
	if c.pipe != nil {
		return Message{Err: c.pipe.write([]byte(body))}
	}
	ctx, cancel := context.WithTimeout(c.world.Context(), testserver.Patience)
	defer cancel()
	return c.exchange(ctx, http.MethodPost, c.Header.Clone(), []byte(body))
}

// Received returns the notifications and requests with that method that have come so far, on any stream.
// The empty method gives priming events, and responses that no request waited for.
func (c *Client) Received(method string) []Message {
	c.inbox.mu.Lock()
	defer c.inbox.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.inbox.messages), func(m Message) bool { return m.Method != method })
}

// Await waits for the first notification or request with that method.
func (c *Client) Await(method string) Message {
	c.world.Helper()
	c.world.Eventually("the client received "+method, func() bool { return len(c.Received(method)) > 0 })
	return c.Received(method)[0]
}

func (c *Client) receive(m Message) {
	c.inbox.mu.Lock()
	c.inbox.messages = append(c.inbox.messages, m)
	c.inbox.mu.Unlock()
	if c.OnMessage != nil {
		c.OnMessage(m)
	}
	if m.ID != nil && m.Method != "" && c.Answer != nil {
		go func() { c.Post(string(encode(Object{"jsonrpc": "2.0", "id": m.ID, "result": c.Answer(m)}))) }()
	}
}
