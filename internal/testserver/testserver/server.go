package main

import (
	"context"
	"os"
	"strings"
	"sync"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
)

var serverInfo = object{"name": "testserver", "version": "1"}

type server struct {
	testserver.Script
	sessions  sync.Map // id → *session
	listeners sync.Map // *request → nothing; the open subscriptions/listen requests
	tasks     sync.Map // id → *task

	mu    sync.Mutex // guards tools
	tools map[string]tool
}

func newServer(script testserver.Script) *server {
	s := &server{Script: script}
	s.tools = s.builtInTools()
	for _, name := range script.ExtraTools {
		s.tools[name] = sayName
	}
	if script.Tasks {
		s.addTaskTools()
	}
	return s
}

// accept does what must happen in the order of arrival, and returns the rest of the work, which may block.
func (s *server) accept(ctx context.Context, m message, from *session, back link) (work func()) {
	if m.Method != "tools/call" && m.Method != "" {
		record(testserver.Received, m.Method)
	}
	if m.ID == nil || m.Method == "" {
		from.hear(m)
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	from.running.Store(string(m.ID), cancel)
	return func() {
		defer cancel()
		defer from.running.Delete(string(m.ID))
		s.handle(&request{message: m, link: back, session: from, ctx: ctx})
	}
}

// hear takes a notification, or the answer to a question.
func (s *session) hear(m message) {
	if cancel, ok := s.running.Load(string(m.Params.RequestID)); ok && m.Method == "notifications/cancelled" {
		cancel.(context.CancelFunc)()
	}
	if answer, ok := s.asked.LoadAndDelete(string(m.ID)); ok {
		answer.(chan message) <- m
	}
}

func (s *server) handle(r *request) {
	switch {
	case r.Method == "initialize":
		s.initialize(r)
	case r.Method == "server/discover":
		s.discover(r)
	case r.Method == "ping" && !s.NoPing && !r.stateless():
		r.reply(object{})
	case r.stateless() && s.Era == testserver.SessionEra, !r.stateless() && !r.session.initialized.Load():
		r.fail(codeInvalidRequest, "not initialized")
	case strings.HasPrefix(r.Method, "tasks/") && s.Tasks:
		s.handleTask(r)
	default:
		s.serve(r)
	}
}

func (s *server) capabilities() object {
	c := object{
		"tools": object{"listChanged": true}, "prompts": object{}, "resources": object{"subscribe": true},
		"logging": object{}, "completions": object{},
	}
	if s.Tasks {
		c["extensions"] = object{tasksExtension: object{}}
	}
	return c
}

func (s *server) initialize(r *request) {
	switch {
	case s.Era == testserver.StatelessEra:
		r.failWith(object{
			"code": codeUnsupportedVersion, "message": "unsupported protocol version",
			"data": object{"supported": []string{statelessRevision}, "requested": r.Params.Version},
		})
	case r.session.poisoned.Load() || r.session.initialized.Swap(true):
		r.fail(codeInvalidRequest, "initialize is not allowed now")
	default:
		version := min(r.Params.Version, lastSessionRevision)
		r.reply(object{"protocolVersion": version, "capabilities": s.capabilities(), "serverInfo": serverInfo})
	}
}

func (s *server) discover(r *request) {
	switch {
	case s.Era != testserver.SessionEra:
		r.replyCacheable(object{
			"supportedVersions": []string{statelessRevision}, "capabilities": s.capabilities(),
			"_meta": object{"io.modelcontextprotocol/serverInfo": serverInfo},
		})
	case s.OnDiscover == testserver.Exit:
		os.Exit(1)
	case s.OnDiscover == testserver.StaySilent:
		<-r.ctx.Done()
	default:
		r.session.poisoned.Store(s.OnDiscover == testserver.RefuseInitialize)
		r.fail(codeMethodNotFound, "method not found")
	}
}

func (s *server) serve(r *request) {
	switch r.Method {
	case "tools/call":
		s.call(r)
	case "tools/list":
		s.listTools(r)
	case "prompts/list":
		s.list(r, "prompts", object{"name": "greeting"})
	case "resources/list":
		s.list(r, "resources", object{"name": "note", "uri": testserver.ResourceURI})
	case "resources/templates/list":
		s.list(r, "resourceTemplates", object{"name": "notes", "uriTemplate": "test://notes/{name}"})
	case "prompts/get":
		r.reply(object{"messages": []object{{"role": "user", "content": object{"type": "text", "text": r.Params.Name}}}})
	case "resources/read":
		readResource(r)
	case "completion/complete":
		r.reply(object{"completion": object{"values": []string{"completed"}}})
	case "resources/subscribe", "resources/unsubscribe":
		r.session.subscribed.Store(r.Method == "resources/subscribe")
		r.reply(object{})
	case "logging/setLevel":
		r.reply(object{})
	case "subscriptions/listen":
		s.listen(r)
	default:
		r.fail(codeMethodNotFound, "method not found")
	}
}
