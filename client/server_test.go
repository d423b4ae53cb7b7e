package client_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// These tests talk to real processes.

type args = map[string]any

func stdio(ledger *testserver.Ledger, s testserver.Script) client.Config {
	argv := ledger.Command(s)
	return client.Config{Command: argv[0], Args: argv[1:]}
}

func connect(t *testing.T, cfg client.Config) *client.Conn {
	t.Helper()
	conn, err := client.Connect(t.Context(), cfg)
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func callText(t *testing.T, conn *client.Conn, tool string, arguments any) string {
	t.Helper()
	result, err := conn.CallToolWith(t.Context(), tool, arguments, accepting)
	must(t, err)
	return result.Text()
}

// everyWay runs a test over each transport, in each era that it has.
func everyWay(t *testing.T, s testserver.Script, test func(t *testing.T, ledger *testserver.Ledger, cfg client.Config)) {
	t.Parallel()
	for _, way := range []string{"stdio/session", "stdio/stateless", "http/session", "http/stateless", "json/session", "sse/session"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			s, ledger := s, testserver.NewLedger(t)
			transport, era, _ := strings.Cut(way, "/")
			if s.PlainAnswers = transport == "json"; era == "stateless" {
				s.Era = testserver.StatelessEra
			}
			var cfg client.Config
			switch transport {
			case "stdio":
				cfg = stdio(ledger, s)
			case "sse":
				cfg.URL = ledger.Serve(s).SSEURL
			default:
				cfg.URL = ledger.Serve(s).URL
			}
			cfg.Capabilities = client.Raw(canAsk)
			test(t, ledger, cfg)
		})
	}
}

func TestCallsOverEveryTransport(t *testing.T) {
	everyWay(t, testserver.Script{PageSize: 5, LoopCursor: true, NoPing: true, RawTools: []string{`7`, `{}`}}, func(t *testing.T, ledger *testserver.Ledger, cfg client.Config) {
		conn := connect(t, cfg)
		must(t, conn.Ping(t.Context()))
		tools, err := conn.Tools(t.Context())
		must(t, err)
		names := map[string]bool{}
		for _, tool := range tools {
			names[tool.Name] = true
		}
		want(t, len(names), len(tools))
		want(t, names["echo"] && names["touch"] && !names[""], true)

		large := strings.Repeat("y", 1<<20)
		want(t, callText(t, conn, "echo", args{"text": large}) == large, true)
		wantContains(t, callText(t, conn, "ask", args{"key": "q"}), "reader")

		type order struct{ ID int64 }
		mirrored, err := conn.CallTool(t.Context(), "mirror", order{1<<53 + 1})
		must(t, err)
		got, err := mirrored.Decode[order]()
		must(t, err)
		want(t, got.ID, 1<<53+1)

		reports := 0
		_, err = conn.CallToolWith(t.Context(), "effect", args{"key": "steps", "steps": 3}, client.Host{Notify: func(*client.Message) { reports++ }})
		must(t, err)
		want(t, reports, 3)

		_, err = conn.CallTool(t.Context(), "refuse", args{"key": "refused"})
		want(t, wantAs[*client.ServerError](t, err).Code != 0, true)
		ledger.WantRuns("refused", 1)
	})
}

func TestLostAnswerIsUnknownAndNothingIsSentAgain(t *testing.T) {
	everyWay(t, testserver.Script{}, func(t *testing.T, ledger *testserver.Ledger, cfg client.Config) {
		conn := connect(t, cfg)
		op := conn.Start(toolCall("effect", `{"key":"pay","ms":600000}`))
		ledger.Await(testserver.Effect, "pay")
		ledger.KillServers()
		_, err := op.Next(t.Context())
		wantIs(t, err, client.ErrUnknown)
		ledger.WantRuns("pay", 1)
	})
}

func TestCancelReachesTheServer(t *testing.T) {
	everyWay(t, testserver.Script{}, func(t *testing.T, ledger *testserver.Ledger, cfg client.Config) {
		conn := connect(t, cfg)
		op := conn.Start(toolCall("effect", `{"key":"slow","ms":600000}`))
		ledger.Await(testserver.Effect, "slow")
		op.Cancel("enough")
		ledger.Await(testserver.Cancelled, "slow")
		want(t, callText(t, conn, "echo", args{"text": "alive"}), "alive")
	})
}

func TestChangesAreAnnounced(t *testing.T) {
	everyWay(t, testserver.Script{}, func(t *testing.T, _ *testserver.Ledger, cfg client.Config) {
		notes := make(chan *client.Message, 1000)
		cfg.OnNotification = func(m *client.Message) { notes <- m }
		conn := connect(t, cfg)
		must(t, conn.Subscribe(t.Context(), testserver.ResourceURI))
		callText(t, conn, "touch", nil)
		wantJSON(t, (<-notes).RawBody(), `{"uri":"`+testserver.ResourceURI+`"}`)
		must(t, conn.Unsubscribe(t.Context(), testserver.ResourceURI))
		callText(t, conn, "grow", args{"text": "new"})
		want(t, (<-notes).Method, wire.ToolsChanged)
	})
}

func TestEraIsFoundOut(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		script testserver.Script
		prefer client.Era
		era    client.Era
		starts int
	}{
		"error":              {era: client.SessionEra, starts: 1},
		"silence":            {script: testserver.Script{OnDiscover: testserver.StaySilent}, era: client.SessionEra, starts: 1},
		"exit":               {script: testserver.Script{OnDiscover: testserver.Exit}, era: client.SessionEra, starts: 2},
		"refused initialize": {script: testserver.Script{OnDiscover: testserver.RefuseInitialize}, era: client.SessionEra, starts: 2},
		"remembered":         {script: testserver.Script{OnDiscover: testserver.Exit}, prefer: client.SessionEra, era: client.SessionEra, starts: 1},
		"only stateless":     {script: testserver.Script{Era: testserver.StatelessEra}, prefer: client.SessionEra, era: client.StatelessEra, starts: 1},
		"both, as preferred": {script: testserver.Script{Era: testserver.BothEras}, prefer: client.SessionEra, era: client.SessionEra, starts: 1},
		"slow to start":      {script: testserver.Script{Era: testserver.BothEras, StartDelay: 2500 * time.Millisecond}, era: client.StatelessEra, starts: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ledger := testserver.NewLedger(t)
			cfg := stdio(ledger, test.script)
			cfg.Prefer = test.prefer
			conn := connect(t, cfg)
			want(t, conn.Server().Era, test.era)
			want(t, callText(t, conn, "echo", args{"text": "hi"}), "hi")
			want(t, len(ledger.Entries(testserver.Start)), test.starts)
			want(t, fmt.Sprint(ledger.Living(testserver.Start)), fmt.Sprint([]int{conn.PID()}))
		})
	}
}

func TestSecondProcessWaitsForTheFirstGroup(t *testing.T) {
	t.Parallel()
	ledger := testserver.NewLedger(t)
	conn := connect(t, stdio(ledger, testserver.Script{OnDiscover: testserver.Exit, Stubborn: true}))
	testserver.Eventually(t, "the second server's child", func() bool { return len(ledger.Living(testserver.Child)) > 0 })
	want(t, len(ledger.Living(testserver.Child)), 1)
	ledger.KillServers()
	<-conn.Gone()
	want(t, len(ledger.Living(testserver.Child)), 0)
}

func TestFailedStartIsExplained(t *testing.T) {
	t.Parallel()
	ledger, broken := testserver.NewLedger(t), filepath.Join(t.TempDir(), "broken")
	must(t, os.WriteFile(broken, nil, 0o600))
	cfg := stdio(ledger, testserver.Script{FailWhile: broken})
	cfg.EraKnown = runtime.GOOS == "windows" // where nothing shows that it never read the first request
	_, err := client.Connect(t.Context(), cfg)
	failure := wantAs[*client.ConnectError](t, err)
	wantContains(t, err.Error(), testserver.StartFailure)
	wantContains(t, failure.ExitStatus, "exit status")
	want(t, errors.Is(err, client.ErrUnknown) || failure.Killed(), false)
	<-failure.Gone()
	want(t, len(ledger.Entries(testserver.Start)), 1)
}

func TestGivingUpOnAStartLeavesNothing(t *testing.T) {
	t.Parallel()
	ledger := testserver.NewLedger(t)
	ctx, cancel := context.WithCancel(t.Context())
	cfg, failed := stdio(ledger, testserver.Script{StartDelay: time.Hour}), make(chan error)
	go func() {
		_, err := client.Connect(ctx, cfg)
		failed <- err
	}()
	ledger.Await(testserver.Start, "")
	cancel()
	err := <-failed
	wantIs(t, err, context.Canceled)
	<-wantAs[*client.ConnectError](t, err).Gone()
	want(t, len(ledger.Living(testserver.Start)), 0)
}

func TestBadConfigsAreRefused(t *testing.T) {
	for cause, cfg := range map[string]client.Config{
		"a command or a URL": {},
		"no-such-program":    {Command: "no-such-program"},
		"not a valid http":   {URL: "ftp://secret@127.0.0.1/"},
		"neither":            {URL: "http://127.0.0.1/", Transport: "ws"},
		"capabilities":       {Command: "unused", Capabilities: client.Raw(`[]`)},
		"roots":              {Command: "unused", Roots: client.Raw(`{}`)},
	} {
		_, err := client.Connect(t.Context(), cfg)
		wantIs(t, err)
		wantContains(t, err.Error(), cause)
		<-wantAs[*client.ConnectError](t, err).Gone()
	}
}

func TestWhatADeadServerNeverReadIsNotSent(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot count a pipe's unread bytes")
	}
	t.Parallel()
	ledger := testserver.NewLedger(t)
	conn := connect(t, stdio(ledger, testserver.Script{}))
	read := conn.Start(toolCall("effect", `{"key":"read","ms":600000}`))
	ledger.Await(testserver.Effect, "read")
	callText(t, conn, "stall", nil)
	unread := []*client.Operation{
		conn.Start(toolCall("effect", `{"key":"in the pipe"}`)),
		conn.Start(toolCall("effect", `{"key":"half written","text":"`+strings.Repeat("x", 4<<20)+`"}`)),
		conn.Start(toolCall("effect", `{"key":"queued"}`)),
	}
	ledger.KillServers()
	_, err := read.Next(t.Context())
	wantIs(t, err, client.ErrUnknown)
	want(t, wantAs[*client.ExitError](t, conn.Err()).Status, "signal: killed")
	for _, op := range unread {
		_, err := op.Next(t.Context())
		wantIs(t, err, client.ErrNotSent)
	}
	want(t, len(ledger.Entries(testserver.Effect)), 1)
}

func TestAnswerJustBeforeAnExitArrives(t *testing.T) {
	t.Parallel()
	conn := connect(t, stdio(testserver.NewLedger(t), testserver.Script{Banner: true, CRLF: true}))
	callText(t, conn, "noisy", nil)
	callText(t, conn, "exit", args{"status": 0})
	<-conn.Gone()
	want(t, wantAs[*client.ExitError](t, conn.Err()).Status, "exit status 0")
}

func TestOutcomesUnderFireAgreeWithTheLedger(t *testing.T) {
	t.Parallel()
	ledger := testserver.NewLedger(t)
	var told sync.Map
	for life := range 5 {
		conn := connect(t, stdio(ledger, testserver.Script{}))
		var callers sync.WaitGroup
		for caller := range 16 {
			callers.Go(func() {
				for n := 0; conn.Err() == nil; n++ {
					key := fmt.Sprint(life, "-", caller, "-", n)
					_, err := conn.CallTool(t.Context(), "effect", args{"key": key, "drop": caller == 0 && n == 20})
					told.Store(key, err)
				}
			})
		}
		callers.Wait()
	}
	runs := map[any]int{}
	for _, entry := range ledger.Entries(testserver.Effect) {
		runs[entry.Key]++
	}
	for key, value := range told.Range {
		err, _ := value.(error)
		n := runs[key]
		truthful := err == nil && n == 1 || errors.Is(err, client.ErrNotSent) && n == 0 || errors.Is(err, client.ErrUnknown) && n <= 1
		if !truthful {
			t.Errorf("%v ran %d times, and its caller was told: %v", key, n, err)
		}
	}
	want(t, len(ledger.Entries(testserver.Garbled)), 0)
}

func TestCallToolFollowsTasks(t *testing.T) {
	t.Parallel()
	remote := testserver.NewLedger(t).Serve(testserver.Script{Era: testserver.StatelessEra, Tasks: true})
	conn := connect(t, client.Config{URL: remote.URL, Capabilities: client.Raw(canAsk)})
	want(t, callText(t, conn, "multi_input", nil), "both answered")
	wantContains(t, callText(t, conn, "test_tool_with_task", nil), "reader")
}

func TestGoSDKServer(t *testing.T) {
	t.Parallel()
	for era, tool := range map[client.Era]string{client.SessionEra: "test_sampling", client.StatelessEra: "test_input_required_result_sampling"} {
		conn := connect(t, client.Config{Command: testserver.Tool(t, "everything-server"), Prefer: era, Capabilities: client.Raw(canAsk)})
		want(t, conn.Server().Era, era)
		must(t, conn.SetLogLevel(t.Context(), "debug"))
		logs := 0
		_, err := conn.CallToolWith(t.Context(), "test_tool_with_logging", nil, client.Host{Notify: func(*client.Message) { logs++ }})
		must(t, err)
		want(t, logs, 3)

		var arguments any
		if era == client.SessionEra {
			arguments = args{"prompt": "Which?"}
		}
		result, err := conn.CallToolWith(t.Context(), tool, arguments, client.Host{Ask: func(context.Context, client.Question) (client.Answer, error) {
			return client.Answer{Result: client.Raw(`{"role":"assistant","model":"m","content":{"type":"text","text":"this one"}}`)}, nil
		}})
		must(t, err)
		wantContains(t, result.Text(), "this one")
	}
}
