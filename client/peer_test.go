package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	canAsk   = `{"elicitation":{},"sampling":{}}`
	hasTasks = `{"extensions":{"io.modelcontextprotocol/tasks":{}}}`
	askName  = `{"method":"elicitation/create","params":{"message":"Name?","requestedSchema":{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]}}}`
	accepted = `{"action":"accept","content":{"name":"reader"}}`
	finished = `{"content":[{"type":"text","text":"done"}]}`
)

var bothEras = []client.Era{client.SessionEra, client.StatelessEra}

// peer is the server's end of a connection, played line by line by a test in a synctest bubble.
type peer struct {
	*testing.T
	conn    *client.Conn
	pipe    net.Conn
	heard   chan *client.Message
	reading chan struct{} // the peer reads a line only while it can take from here
	notes   chan *client.Message
	logs    chan string
}

// script says how a conversation opens.
type script struct {
	era          client.Era
	capabilities string // the server's
	config       client.Config
}

// converse connects to a peer and runs the test in a bubble.
func converse(t *testing.T, s script, test func(p *peer)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		p := &peer{T: t, pipe: far, heard: make(chan *client.Message, 1000), notes: make(chan *client.Message, 100), logs: make(chan string, 100)}
		p.reading = make(chan struct{}, 1)
		p.reading <- struct{}{}
		go p.read()
		cfg := s.config
		cfg.Prefer, cfg.Dial = s.era, func(context.Context) (io.ReadWriteCloser, error) { return near, nil }
		cfg.OnNotification, cfg.OnLog = func(m *client.Message) { p.notes <- m }, func(line string) { p.logs <- line }
		if cfg.Capabilities == nil {
			cfg.Capabilities = client.Raw(canAsk)
		}
		connected := make(chan error)
		go func() {
			var err error
			p.conn, err = client.Connect(t.Context(), cfg)
			connected <- err
		}()
		if s.capabilities == "" {
			s.capabilities = "{}"
		}
		if s.era == client.SessionEra {
			p.result(p.expect("initialize"), `{"protocolVersion":"2025-11-25","capabilities":`+s.capabilities+`}`)
			p.expect(wire.Initialized)
		} else {
			p.discovered(s.capabilities)
		}
		must(t, <-connected)
		defer p.conn.Close()
		test(p)
	})
}

func (p *peer) read() {
	lines := wire.NewLineReader(p.pipe, 1<<20)
	for {
		p.reading <- <-p.reading
		line, err := lines.Next()
		if err != nil {
			return
		}
		m, err := wire.ParseFromClient(line)
		if err != nil {
			p.Errorf("the client sent %s: %v", line, err)
			return
		}
		p.heard <- m
	}
}

// stall lets the peer read one more line, and then none until resume is called.
func (p *peer) stall() (resume func()) {
	synctest.Wait()
	<-p.reading
	return func() { p.reading <- struct{}{} }
}

// expect returns the client's next message. A response has the method "".
func (p *peer) expect(method string) *client.Message {
	p.Helper()
	m := take(p.T, p.heard)
	if m.Method != method {
		p.Fatalf("want %q from the client, got %s", method, m.Append(nil))
	}
	return m
}

func (p *peer) expectSilence() {
	p.Helper()
	synctest.Wait()
	if len(p.heard) > 0 {
		p.Fatalf("want nothing from the client, got %s", (<-p.heard).Append(nil))
	}
}

func (p *peer) say(format string, args ...any) {
	p.Helper()
	_, err := fmt.Fprintf(p.pipe, format+"\n", args...)
	must(p.T, err)
	synctest.Wait()
}

func (p *peer) result(request *client.Message, result string) {
	p.Helper()
	p.say(`{"jsonrpc":"2.0","id":%s,"result":%s}`, request.ID, result)
}

func (p *peer) notify(method, params string) {
	p.Helper()
	p.say(`{"jsonrpc":"2.0","method":%q,"params":%s}`, method, params)
}

func (p *peer) progress(request *client.Message, n int) {
	p.Helper()
	p.notify(wire.Progress, fmt.Sprintf(`{"progressToken":%s,"progress":%d}`, request.Meta.Get("progressToken"), n))
}

func (p *peer) discovered(capabilities string) {
	p.Helper()
	p.result(p.expect("server/discover"), `{"supportedVersions":["2026-07-28"],"capabilities":`+capabilities+`}`)
}

// needsInput answers the client's next call with input_required and these members.
func (p *peer) needsInput(members string) *client.Message {
	p.Helper()
	call := p.expect("tools/call")
	p.result(call, `{"resultType":"input_required",`+members+`}`)
	return call
}

// ask makes a request of the server's own.
func (p *peer) ask(id string) {
	p.Helper()
	p.say(`{"jsonrpc":"2.0","id":%q,%s`, id, askName[1:])
}

// poll lets an operation advance as far as it can without waiting.
func poll(op *client.Operation) (client.Event, error) {
	synctest.Wait()
	now, cancel := context.WithCancel(context.Background())
	cancel()
	return op.Next(now)
}

func (p *peer) event(op *client.Operation) client.Event {
	p.Helper()
	event, err := poll(op)
	must(p.T, err)
	return event
}

func (p *peer) noEvent(op *client.Operation) {
	p.Helper()
	if event, err := poll(op); !errors.Is(err, context.Canceled) {
		p.Fatalf("want no event yet, got %+v, %v", event, err)
	}
}

func (p *peer) ends(op *client.Operation, causes ...error) {
	p.Helper()
	_ = p.failure(op, causes...)
}

// failure is ends, for a test that looks further into the error.
func (p *peer) failure(op *client.Operation, causes ...error) error {
	p.Helper()
	_, err := poll(op)
	wantIs(p.T, err, causes...)
	return err
}

// drive runs a request under the callback driver, and returns a function that waits for its end.
func (p *peer) drive(request client.Request, host client.Host) func() (*client.Message, error) {
	var (
		result *client.Message
		err    error
		done   = make(chan struct{})
	)
	go func() {
		defer close(done)
		result, err = p.conn.Do(p.Context(), request, host)
	}()
	return func() (*client.Message, error) {
		<-done
		return result, err
	}
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func take[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	synctest.Wait()
	select {
	case value = <-c:
	default:
		t.Fatal("nothing has arrived")
	}
	return value
}

type option func(*client.Request)

func toolCall(name, arguments string, options ...option) client.Request {
	request := client.Request{Method: "tools/call", Params: object(`{"name":"` + name + `","arguments":` + arguments + `}`)}
	for _, apply := range options {
		apply(&request)
	}
	return request
}

func pay(options ...option) client.Request {
	return toolCall("pay", `{"card":"secret-card"}`, options...)
}

func relayed(r *client.Request)   { r.Limits = client.Relay }
func following(r *client.Request) { r.FollowTask = true }

func ownedBy(owner string) option { return func(r *client.Request) { r.Owner = owner } }
func withMeta(meta string) option { return func(r *client.Request) { r.Meta = object(meta) } }

func limited(change func(*client.Limits)) option {
	limits := client.DefaultLimits()
	change(&limits)
	return func(r *client.Request) { r.Limits = &limits }
}

func answer(keys ...string) client.Answers {
	answers := client.Answers{}
	for _, key := range keys {
		answers[key] = client.Answer{Result: client.Raw(accepted)}
	}
	return answers
}

var accepting = client.Host{Ask: func(context.Context, client.Question) (client.Answer, error) {
	return client.Answer{Result: client.Raw(accepted)}, nil
}}

func object(text string) client.Object {
	o, err := wire.ParseObject(client.Raw(text))
	if err != nil {
		panic(err)
	}
	return o
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want[T comparable](t *testing.T, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Fatalf("got %v, want %v", got, wanted)
	}
}

func wantJSON(t *testing.T, got client.Raw, wanted string) {
	t.Helper()
	want(t, string(got), wanted)
}

func wantContains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("%q is missing from %q", part, text)
	}
}

// wantIs also checks that the error gives away nothing that a test calls secret.
func wantIs(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("got the error %v, want %v", err, target)
		}
	}
	if err == nil || strings.Contains(fmt.Sprintf("%v %+v", err, err), "secret") {
		t.Fatalf("want an error that holds no secret, got %v", err)
	}
}

func wantAs[E error](t *testing.T, err error) E {
	t.Helper()
	target, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got the error %v, want a %T", err, target)
	}
	return target
}
