package pool_test

import (
	"bufio"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-mcp/holdfast/pool"
)

// fake is a server of the session era that runs in memory, so that tests can use synctest's clock.
//
// Its tools: "echo" answers with its text; "life" with the number of its start; "work" and "peek"
// (hinted read-only) take that many seconds; "crash" ends the server; "log" logs at level info.
type fake struct {
	began time.Time

	mu       sync.Mutex
	tools    []string
	broken   bool          // every start fails
	deaf     bool          // running lives answer nothing
	held     chan struct{} // handshakes wait for it
	cleanup  chan struct{} // closing a life waits for it
	ignored  []string      // methods that get no answer
	starts   []time.Duration
	received []string // method, and the tool, uri or level
	lives    []*life
	offers   []string // the capabilities of each initialize
}

type life struct {
	fake   *fake
	number int
	conn   net.Conn
	ended  chan struct{}
	gone   bool // guarded by fake.mu
}

// bubble runs a test on a fake clock, with a pool and a fake server.
func bubble(t *testing.T, options pool.Options, test func(t *testing.T, p *pool.Pool, f *fake)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, run(t, options), newFake()) })
}

// pass lets time pass, and everything settle.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func newFake() *fake {
	return &fake{began: time.Now(), tools: []string{"echo", "life", "work", "peek", "crash", "log"}}
}

// server describes the fake. Each variant is another recipe.
func (f *fake) server(variant ...string) pool.Server {
	return pool.Server{Name: "s", Args: variant, Dial: f.dial}
}

func (f *fake) set(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fake) setBroken(broken bool) { f.set(func() { f.broken = broken }) }

// hold makes handshakes wait until the returned function is called.
func (f *fake) hold() (release func()) { return f.gate(&f.held) }

// holdCleanup keeps ended lives from being gone until the returned function is called.
func (f *fake) holdCleanup() (release func()) { return f.gate(&f.cleanup) }

func (f *fake) gate(field *chan struct{}) func() {
	gate := make(chan struct{})
	f.set(func() { *field = gate })
	return func() {
		f.set(func() { *field = nil })
		close(gate)
		synctest.Wait()
	}
}

// startTimes returns the second of each start.
func (f *fake) startTimes() (seconds []int) {
	f.set(func() {
		for _, start := range f.starts {
			seconds = append(seconds, int(start/time.Second))
		}
	})
	return seconds
}

func (f *fake) started() int { return len(f.startTimes()) }

func (f *fake) living() (n int) {
	synctest.Wait()
	f.set(func() {
		for _, l := range f.lives {
			if !l.gone {
				n++
			}
		}
	})
	return n
}

func (f *fake) count(received string) (n int) {
	f.set(func() {
		for _, r := range f.received {
			if r == received {
				n++
			}
		}
	})
	return n
}

func (f *fake) each(visit func(*life)) {
	synctest.Wait()
	var lives []*life
	f.set(func() { lives = slices.Clone(f.lives) })
	for _, l := range lives {
		visit(l)
	}
	synctest.Wait()
}

func (f *fake) kill() { f.each(func(l *life) { l.conn.Close() }) }

func (f *fake) announce(method, params string) {
	f.each(func(l *life) { l.notify(method, params) })
}

func (f *fake) dial(context.Context) (io.ReadWriteCloser, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.starts = append(f.starts, time.Since(f.began))
	if f.broken {
		return nil, errors.New("told to fail")
	}
	near, far := net.Pipe()
	l := &life{fake: f, number: len(f.starts), conn: far, ended: make(chan struct{})}
	f.lives, f.deaf = append(f.lives, l), false
	go l.serve()
	return nearEnd{near, l}, nil
}

type nearEnd struct {
	net.Conn
	life *life
}

func (e nearEnd) Close() error {
	f := e.life.fake
	var cleanup chan struct{}
	f.set(func() { cleanup = f.cleanup })
	err := e.Conn.Close()
	if cleanup != nil {
		<-cleanup
	}
	f.set(func() { e.life.gone = true })
	return err
}

type fakeRequest struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params struct {
		Name         string         `json:"name"`
		URI          string         `json:"uri"`
		Level        string         `json:"level"`
		Capabilities jsontext.Value `json:"capabilities"`
		Arguments    struct {
			Text    string `json:"text"`
			Seconds int    `json:"seconds"`
		} `json:"arguments"`
	} `json:"params"`
}

func (l *life) serve() {
	defer close(l.ended)
	for lines := bufio.NewScanner(l.conn); lines.Scan(); {
		var r fakeRequest
		if err := json.Unmarshal(lines.Bytes(), &r); err != nil {
			panic(err)
		}
		f, answers := l.fake, false
		f.set(func() {
			f.received = append(f.received, r.Method+" "+r.Params.Name+r.Params.URI+r.Params.Level)
			answers = r.ID != nil && !f.deaf && !slices.Contains(f.ignored, r.Method)
		})
		if answers {
			go func() { l.send(`"id":%s,%s`, r.ID, l.answer(r)) }()
		}
	}
}

func (l *life) send(format string, values ...any) {
	_, _ = fmt.Fprintf(l.conn, `{"jsonrpc":"2.0",`+format+"}\n", values...)
}

func (l *life) notify(method, params string) {
	l.send(`"method":"notifications/%s","params":%s`, method, params)
}

func (l *life) answer(r fakeRequest) string {
	f := l.fake
	switch r.Method {
	case "initialize":
		var held chan struct{}
		f.set(func() { held, f.offers = f.held, append(f.offers, string(r.Params.Capabilities)) })
		if held != nil {
			select {
			case <-held:
			case <-l.ended:
			}
		}
		return `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"prompts":{},"resources":{},"logging":{}}}`
	case "tools/list":
		var tools []args
		f.set(func() {
			for _, name := range f.tools {
				tools = append(tools, args{"name": name, "inputSchema": args{"type": "object"}, "annotations": args{"readOnlyHint": name == "peek"}})
			}
		})
		list, _ := json.Marshal(tools, json.Deterministic(true))
		return `"result":{"ttlMs":500,"tools":` + string(list) + `}`
	case "prompts/list":
		return `"result":{"prompts":[{"name":"greeting"}]}`
	case "resources/list":
		return `"result":{"resources":[{"name":"note","uri":"test://note"}]}`
	case "tools/call":
		return fmt.Sprintf(`"result":{"content":[{"type":"text","text":%q}]}`, l.call(r))
	case "resources/read":
		l.conn.Close()
	case "resources/subscribe":
		if r.Params.URI == "test://forbidden" {
			return `"error":{"code":-32602,"message":"no"}`
		}
	case "resources/templates/list", "server/discover":
		return `"error":{"code":-32601,"message":"no such method"}`
	}
	return `"result":{}`
}

func (l *life) call(r fakeRequest) string {
	switch r.Params.Name {
	case "life":
		return fmt.Sprint(l.number)
	case "crash":
		l.conn.Close()
	case "log":
		l.notify("message", `{"level":"info","data":"in a call"}`)
	case "work", "peek":
		select {
		case <-time.After(time.Duration(r.Params.Arguments.Seconds) * time.Second):
		case <-l.ended:
		}
		return "done"
	}
	return r.Params.Arguments.Text
}

// outcome is how a call in the background ended.
type outcome struct {
	text string
	err  error
}

// begin calls a tool in the background, and returns once that can get no further.
func begin(t *testing.T, v *pool.View, tool string, arguments any) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		text, err := callTool(t.Context(), v, tool, arguments)
		done <- outcome{text, err}
	}()
	synctest.Wait()
	return done
}

// wantOutcome waits for a call. A nil error stands for an answer.
func wantOutcome(t *testing.T, call <-chan outcome, errs ...error) {
	t.Helper()
	got := <-call
	for _, want := range errs {
		if !errors.Is(got.err, want) {
			t.Errorf("the call gave %q, %v; want the error %v", got.text, got.err, want)
		}
	}
}
