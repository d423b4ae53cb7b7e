package acp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

const (
	entry      = `{"name":"files","command":"/bin/files","args":["-v"],"env":[]}`
	newRequest = `{"jsonrpc":"2.0","id":1,"method":"session/new","params":{"cwd":"/work","mcpServers":[` + entry + `]}}`
	newResult  = `{"jsonrpc":"2.0","id":1,"result":{"sessionId":"s1"}}`
	prompt     = `{"jsonrpc":"2.0","id":2,"method":"session/prompt","params":{"sessionId":"s1","prompt":[]}}`
	setMode    = `{"jsonrpc":"2.0","id":3,"method":"session/set_mode","params":{"sessionId":"s1"}}`
	closing    = `{"jsonrpc":"2.0","id":4,"method":"session/close","params":{"sessionId":"s1"}}`
)

// A transcript is the lines that one side has been given.
type transcript chan string

func (t transcript) Write(line []byte) (int, error) {
	t <- strings.TrimSuffix(string(line), "\n")
	return len(line), nil
}

// take returns all that comes before time must pass.
func (t transcript) take() (lines []string) {
	for synctest.Wait(); len(t) > 0; {
		lines = append(lines, <-t)
	}
	return lines
}

// A stage is a conversation whose editor, agent and daemon the test plays.
type stage struct {
	*testing.T
	*conversation
	stdin                       io.Writer
	toEditor, toAgent, released transcript
	events                      chan pool.Event
	recovered                   chan error
}

func play(t *testing.T, scene func(*stage)) {
	synctest.Test(t, func(t *testing.T) {
		in, stdin := io.Pipe()
		defer stdin.Close()
		s := &stage{
			T: t, stdin: stdin, toEditor: make(transcript, 16), toAgent: make(transcript, 16), released: make(transcript, 16),
			events: make(chan pool.Event), recovered: make(chan error),
		}
		s.conversation = newConversation(Shim{Program: "/bin/holdfast"}, s, &output{to: s.toEditor})
		messages := make(chan queued, backlog)
		go readEditor(t.Context(), in, messages)
		go s.forward(t.Context(), messages, s.toAgent)
		scene(s)
	})
}

func (s *stage) WatchGroup(ctx context.Context, _ string) (iter.Seq2[pool.Event, error], error) {
	return func(yield func(pool.Event, error) bool) {
		select {
		case event := <-s.events:
			yield(event, nil)
		case <-ctx.Done():
		}
	}, nil
}

func (s *stage) PrepareGroup(ctx context.Context, _ string) error {
	select {
	case err := <-s.recovered:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *stage) ReleaseGroup(_ context.Context, group string) error {
	s.released <- group
	return nil
}

// editorSays returns what the agent then gets.
func (s *stage) editorSays(lines ...string) []string {
	for _, line := range lines {
		fmt.Fprintln(s.stdin, line)
	}
	return s.toAgent.take()
}

// agentSays returns what the editor then gets.
func (s *stage) agentSays(lines ...string) []string {
	for _, line := range lines {
		s.fromAgent([]byte(line))
	}
	return s.toEditor.take()
}

func (s *stage) openSession() (group string) {
	s.editorSays(newRequest)
	s.agentSays(newResult)
	return s.sessions["s1"].group
}

func (s *stage) want(got []string, want ...string) {
	s.Helper()
	if !slices.Equal(got, want) {
		s.Fatalf("got  %q\nwant %q", got, want)
	}
}

func TestEverythingElsePassesUntouched(t *testing.T) {
	play(t, func(s *stage) {
		odd := []string{
			`{ "method" : "_vendor/x", "id": 12345678901234567890123, "params": {"_meta": {"a": 1.0}, "s": "\ud83d"}, "extra": 1 }`,
			`{"id":7,"method":"session/new","params":{"cwd":"/", "mcpServers":[ {"type":"acp","name":"x"}, 3, {"command":7} ]}}`,
			`{"id":8,"method":"session/resume","params":{"sessionId":"s9", "cwd":"/"}}`,
			`{"id":9,"method":"session/load","params":null}`,
			`[{"method":"session/cancel"}]`, "not JSON \xff", prompt, closing, newResult,
		}
		s.want(s.editorSays(odd...), odd...)
		s.want(s.agentSays(odd...), odd...)
	})
}

func TestAPromptWaitsForItsServersAndNothingOvertakesIt(t *testing.T) {
	for name, end := range map[string]func(*stage){
		"they recover":     func(s *stage) { s.recovered <- nil },
		"the daemon dies":  func(s *stage) { s.recovered <- errors.New("EOF") },
		"the daemon hangs": func(*stage) { time.Sleep(daemonTimeout) },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *stage) {
				s.openSession()
				s.want(s.editorSays(prompt, setMode))
				end(s)
				s.want(s.toAgent.take(), prompt, setMode)
			})
		})
	}
}

func TestACancelEndsTheWaitAndFollowsThePrompt(t *testing.T) {
	play(t, func(s *stage) {
		s.openSession()
		for _, cancel := range []string{
			`{"method":"session/cancel","params":{"sessionId":"s1"}}`, `{"method":"$/cancel_request","params":{"requestId":2}}`, closing,
		} {
			s.want(s.editorSays(prompt, setMode))
			s.want(s.editorSays(cancel), prompt, setMode, cancel)
		}
	})
}

func TestAnEventWaitsUntilTheEditorKnowsItsSession(t *testing.T) {
	play(t, func(s *stage) {
		s.editorSays(newRequest)
		s.events <- pool.Event{Time: time.Unix(0, 0).UTC(), Server: "files", Principal: "local", State: pool.StateReady, Reason: pool.ReasonFirstStart}
		ownRequest := `{"id":1,"method":"fs/read_text_file"}`
		s.want(s.agentSays(ownRequest), ownRequest)
		s.want(s.agentSays(newResult), newResult, `{"jsonrpc":"2.0","method":"_holdfast/server_status","params":`+
			`{"time":"1970-01-01T00:00:00Z","server":"files","state":"ready","reason":"first start","sessionId":"s1"}}`)
	})
}

func TestASessionIsReleasedWhenItClosesOrFailsToOpen(t *testing.T) {
	play(t, func(s *stage) {
		s.editorSays(newRequest)
		s.agentSays(`{"id":1,"error":{"code":-32000,"message":"Authentication required"}}`)
		if len(s.released.take()) != 1 {
			s.Fatal("the session that never opened was not released")
		}

		group := s.openSession()
		s.editorSays(closing)
		s.agentSays(`{"id":4,"error":{"code":-32601,"message":"Method not found"}}`)
		s.want(s.released.take())
		s.editorSays(closing)
		s.agentSays(`{"id":4,"result":null}`)
		s.want(s.released.take(), group)
		s.want(s.editorSays(prompt), prompt)
	})
}

func TestLoadingAnOpenSessionKeepsItsGroup(t *testing.T) {
	play(t, func(s *stage) {
		group := s.openSession()
		loaded := s.editorSays(`{"id":5,"method":"session/load","params":{"sessionId":"s1","cwd":"/work","mcpServers":[` + entry + `]}}`)
		if !strings.Contains(loaded[0], "--group="+group) {
			s.Fatalf("the agent got %s", loaded[0])
		}
	})
}

func TestTheNotificationIsAdvertisedBesideTheAgentsOwnCapabilities(t *testing.T) {
	play(t, func(s *stage) {
		s.editorSays(`{"id":"\u0061","method":"initialize"}`)
		s.want(s.agentSays(`{"id":"a","result":{"protocolVersion":1,"agentCapabilities":{"_meta":{"own":1e3},"loadSession":true}}}`),
			`{"id":"a","result":{"protocolVersion":1,"agentCapabilities":{"_meta":{"own":1e3,"holdfast":{"serverStatus":true}},"loadSession":true}}}`)
	})
}

func TestAnotherVersionPassesUntouched(t *testing.T) {
	play(t, func(s *stage) {
		s.editorSays(`{"id":0,"method":"initialize"}`)
		hello := `{"id":0,"result":{"protocolVersion":2}}`
		s.want(s.agentSays(hello), hello)
		s.want(s.editorSays(newRequest), newRequest)
	})
}

func TestEntriesBecomeShimsWithTheirSecretsInTheEnvironment(t *testing.T) {
	shim := Shim{Program: "/bin/holdfast", Env: []Variable{{"STATE", "/state"}}}
	const args, state = `"args":["stdio","--group=g","--dir=/work",`, `{"name":"STATE","value":"/state"}`
	for given, want := range map[string]string{
		`{"name":"-f","command":"files","args":["--","-v"],"env":[{"name":"KEY","value":"secret","_meta":{}}],"_meta":{"n":1.0}}`: `{"name":"-f","command":"/bin/holdfast",` +
			args + `"--name=-f","--","files","--","-v"],"env":[{"name":"KEY","value":"secret","_meta":{}},` + state + `],"_meta":{"n":1.0}}`,

		`{"name":"all","command":"/old/holdfast","args":["stdio"],"env":[{"name":"STATE","value":"/own"}]}`: `{"name":"all","command":"/bin/holdfast",` +
			strings.TrimSuffix(args, ",") + `],"env":[{"name":"STATE","value":"/own"}]}`,

		`{"type":"sse","name":"r","url":"https://r.example/?secret","headers":[{"name":"K","value":"a"},{"name":"K","value":"b"}]}`: `{"name":"r","command":"/bin/holdfast",` +
			args + `"--name=r","--remote"],"env":[{"name":"HOLDFAST_REMOTE","value":` +
			`"{\"type\":\"sse\",\"url\":\"https://r.example/?secret\",\"headers\":{\"K\":\"a, b\"}}"},` + state + `]}`,
	} {
		if got := shim.wrap(wire.Raw(given), "g", "/work"); string(got) != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
