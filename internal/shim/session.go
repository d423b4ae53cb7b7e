package shim

import (
	"bytes"
	"maps"
	"slices"
	"strconv"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// replayPrefix starts the ids of the requests that the shim repeats, whose answers the client has had.
const replayPrefix = "holdfast/replay/"

// lists are the catalogues whose changes a client can ask to hear of.
var lists = []string{"tools", "prompts", "resources"}

// A session is what a client of the session era has set up, as the requests that did it.
type session struct {
	initialize    *wire.Message
	capabilities  wire.Object // the daemon's
	initialized   bool
	logLevel      *wire.Message
	subscriptions map[string]*wire.Message // by URI
}

// record takes note of a request that has succeeded.
func (s *session) record(request, result *wire.Message) {
	switch request.Method {
	case "initialize":
		s.initialize, s.capabilities = request, result.Body.Object("capabilities").Clone()
	case "logging/setLevel":
		s.logLevel = request
	case "resources/subscribe":
		if s.subscriptions == nil {
			s.subscriptions = map[string]*wire.Message{}
		}
		s.subscriptions[request.Body.Text("uri")] = request
	case "resources/unsubscribe":
		delete(s.subscriptions, request.Body.Text("uri"))
	}
}

// handshake returns the request that opens the session on a new daemon, or nil if there is none.
func (c *conversation) handshake() *wire.Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session.initialize == nil {
		return nil
	}
	return c.replay(c.session.initialize)
}

// setup returns what follows the handshake.
func (c *conversation) setup() (messages []*wire.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &c.session
	if s.initialized {
		messages = append(messages, wire.NewNotification(wire.Initialized, nil))
	}
	if s.logLevel != nil {
		messages = append(messages, c.replay(s.logLevel))
	}
	for _, uri := range slices.Sorted(maps.Keys(s.subscriptions)) {
		messages = append(messages, c.replay(s.subscriptions[uri]))
	}
	return messages
}

// changes tells the client that a new daemon's lists may differ from the last one's.
func (c *conversation) changes() (news []*wire.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, list := range lists {
		if isTrue(c.session.capabilities.Object(list).Get("listChanged")) {
			news = append(news, listChanged(list))
		}
	}
	return news
}

func (c *conversation) replay(request *wire.Message) *wire.Message {
	c.serial++
	return wire.NewRequest(wire.Quote(replayPrefix+strconv.Itoa(c.serial)), request.Method, request.Body)
}

func isReplayID(id wire.Raw) bool { return bytes.HasPrefix(id, []byte(`"`+replayPrefix)) }

func isTrue(value wire.Raw) bool { return value.Kind() == 't' }

func listChanged(list string) *wire.Message {
	return wire.NewNotification("notifications/"+list+"/list_changed", nil)
}
