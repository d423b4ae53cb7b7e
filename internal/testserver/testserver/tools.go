package main

import (
	"encoding/json/v2"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
)

type tool func(*request, arguments)

// arguments has the arguments of every tool.
type arguments struct {
	Key     string  `json:"key"`
	Text    string  `json:"text"`
	Name    string  `json:"name"`
	Method  string  `json:"method"`
	Ms      int     `json:"ms"`
	Seconds float64 `json:"seconds"`
	Steps   int     `json:"steps"`
	Bytes   int     `json:"bytes"`
	Status  int     `json:"status"`
	Drop    bool    `json:"drop"`
}

func (a arguments) duration() time.Duration { return time.Duration(a.Ms) * time.Millisecond }

func (s *server) builtInTools() map[string]tool {
	return map[string]tool{
		"echo":     func(r *request, a arguments) { r.replyText(a.Text) },
		"inspect":  func(r *request, _ arguments) { r.replyText(string(r.raw)) },
		"large":    func(r *request, a arguments) { r.replyText(strings.Repeat("x", a.Bytes)) },
		"stall":    func(r *request, _ arguments) { r.replyText("stalled") }, // the stdio loop does the stalling
		"exit":     func(r *request, a arguments) { r.replyText("bye"); os.Exit(a.Status) },
		"touch":    func(r *request, _ arguments) { s.announce(testserver.ResourceURI); r.replyText("touched") },
		"mirror":   mirror,
		"verbatim": answerVerbatim,
		"effect":   work,
		"lookup":   work,
		"refuse":   refuse,
		"ask":      ask,
		"noisy":    noisy,
		"where":    where,
		"log":      sendLog,
		"grow":     s.grow,
	}
}

func (s *server) call(r *request) {
	s.mu.Lock()
	run, ok := s.tools[r.Params.Name]
	s.mu.Unlock()
	if !ok {
		r.fail(codeInvalidParams, "unknown tool")
		return
	}
	var a arguments
	_ = json.Unmarshal(r.Params.Arguments, &a, verbatim) // mirror takes arguments of any shape
	run(r, a)
}

func sayName(r *request, _ arguments) { r.replyText(r.Params.Name) }

func mirror(r *request, _ arguments) {
	r.reply(object{
		"content":           []object{{"type": "text", "text": "mirrored", "x-vendor": 1}},
		"structuredContent": r.Params.Arguments,
		"x-future":          true,
	})
}

func answerVerbatim(r *request, a arguments) {
	r.send(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":%s}`, r.ID, a.Text))
}

func work(r *request, a arguments) {
	record(testserver.Effect, a.Key)
	if a.Drop {
		r.drop()
	}
	steps := max(a.Steps, 1)
	for step := 1; step <= steps; step++ {
		if !sleep(r.ctx, a.duration()/time.Duration(steps)) {
			record(testserver.Cancelled, a.Key)
			return
		}
		if token := r.Params.Meta.ProgressToken; token != nil {
			r.notify("notifications/progress", object{"progressToken": token, "progress": step, "total": steps, "message": a.Key})
		}
	}
	r.replyText("done " + a.Key)
}

func refuse(r *request, a arguments) {
	record(testserver.Effect, a.Key)
	r.failWith(object{"code": 404, "message": "connection closed: session not found", "data": object{"order": 7}})
}

func noisy(r *request, _ arguments) {
	fmt.Fprint(os.Stderr, strings.Repeat("a line of debug output\n", 50_000))
	r.send([]byte("Server listening, have a nice day"))
	r.send([]byte(`{"level":"info","msg":"a JSON log line"}`))
	r.replyText("heard")
}

func where(r *request, a arguments) {
	dir, err := os.Getwd()
	check(err)
	r.replyText(dir + " " + os.Getenv(a.Key))
}

func sendLog(r *request, a arguments) {
	if !r.stateless() || r.Params.Meta.LogLevel != "" {
		r.notify("notifications/message", object{"level": "warning", "data": a.Text})
	}
	r.replyText("logged")
}

func (s *server) grow(r *request, a arguments) {
	s.mu.Lock()
	s.tools[a.Text] = sayName
	s.mu.Unlock()
	s.announce("")
	r.replyText("grown")
}
