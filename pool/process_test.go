//go:build unix

package pool_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/pool"
)

// stdio describes a real process that follows a script.
func stdio(ledger *testserver.Ledger, script testserver.Script) pool.Server {
	argv := ledger.Command(script)
	return pool.Server{Name: "s", Command: argv[0], Args: argv[1:]}
}

func TestCallersShareOneProcessAndOneReplacement(t *testing.T) {
	t.Parallel()
	ledger := testserver.NewLedger(t)
	root := viewOf(t, run(t, pool.Options{}), pool.ViewOptions{}, stdio(ledger, testserver.Script{}))
	for round := 1; round <= 2; round++ {
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() { wantText(t, root.Child(pool.ViewOptions{}), "echo", args{"text": "hi"}, "hi") })
		}
		callers.Wait()
		if n := ledger.Count(testserver.Start, ""); n != round {
			t.Fatalf("%d starts in round %d", n, round)
		}
		ledger.KillServers()
	}
}

func TestCrashAfterTheEffectIsUnknownAndNotRepeated(t *testing.T) {
	t.Parallel()
	ledger := testserver.NewLedger(t)
	v := viewOf(t, run(t, pool.Options{}), pool.ViewOptions{}, stdio(ledger, testserver.Script{}))
	wantError(t, v, "effect", args{"key": "pay", "drop": true}, client.ErrUnknown, "exit status")
	wantText(t, v, "echo", args{"text": "next"}, "next")
	ledger.WantRuns("pay", 1)
}

func TestCallThatTheDeadServerNeverReadGoesToItsReplacement(t *testing.T) {
	t.Parallel()
	ledger := testserver.NewLedger(t)
	v := viewOf(t, run(t, pool.Options{}), pool.ViewOptions{}, stdio(ledger, testserver.Script{}))
	wantText(t, v, "stall", nil, "stalled")
	call := v.Start("s", toolCall(t, "effect", args{"key": "pay"}))
	ledger.KillServers()
	if text, err := finish(t, call); text != "done pay" || call.Attempts() != 1 {
		t.Fatalf("got %q, %v, in attempt %d", text, err, call.Attempts())
	}
	ledger.WantRuns("pay", 1)
}

func TestKillStormRepeatsNothingAndTellsTheTruth(t *testing.T) {
	t.Parallel()
	ledger := testserver.NewLedger(t)
	v := viewOf(t, run(t, pool.Options{}), pool.ViewOptions{}, stdio(ledger, testserver.Script{}))
	var (
		told    sync.Map
		done    atomic.Int64
		over    atomic.Bool
		callers sync.WaitGroup
	)
	for caller := range 8 {
		callers.Go(func() {
			for n := 0; !over.Load(); n++ {
				key := fmt.Sprint(caller, "-", n)
				_, err := callTool(t.Context(), v, "effect", args{"key": key, "ms": 2})
				if told.Store(key, err); err == nil {
					done.Add(1)
				}
			}
		})
	}
	for range 12 {
		goal := done.Load() + 20
		testserver.Eventually(t, "calls between two kills", func() bool { return done.Load() >= goal })
		ledger.KillServers()
	}
	over.Store(true)
	callers.Wait()

	runs := map[string]int{}
	for _, entry := range ledger.Entries(testserver.Effect) {
		runs[entry.Key]++
	}
	for key, value := range told.Range {
		err, _ := value.(error)
		if n := runs[key.(string)]; n > 1 || err == nil && n == 0 || err != nil && !errors.Is(err, client.ErrUnknown) {
			t.Errorf("call %v ran %d times and ended in %v", key, n, err)
		}
	}
}

func TestFailedStartQuotesStderrWithoutSecrets(t *testing.T) {
	t.Parallel()
	p := run(t, pool.Options{})
	v := viewOf(t, p, pool.ViewOptions{}, pool.Server{
		Name: "s", Command: "/bin/sh", Args: []string{"-c", `echo "$API_KEY was refused in $HOME" >&2; exit 7`},
		Env: []string{"API_KEY=k-4f9a81c2", "HOME=/home/reader"},
	})
	const want = "*** was refused in /home/reader"
	wantError(t, v, "echo", nil, client.ErrNotSent, "exit status 7")
	wantError(t, v, "echo", nil, client.ErrNotSent, want)
	failure := status(t, p).LastFailure
	shown := fmt.Sprint(p.Status(), failure, logs(t, p))
	if !strings.Contains(failure.Error, want) || !slices.Contains(logs(t, p), want) || strings.Contains(shown, "4f9a81c2") {
		t.Fatalf("status and logs show %s", shown)
	}
}

func TestSecretThatALimitWouldCutShowsNoPart(t *testing.T) {
	t.Parallel()
	// The end of stderr is its last 2 KiB, and a line is read 8 KiB at a time.
	const script = `printf '%8186s%s\n%s\n%2028s\nlast words\n' '' "$API_KEY" "$API_KEY" '' >&2; exit 7`
	p := run(t, pool.Options{})
	v := viewOf(t, p, pool.ViewOptions{}, pool.Server{
		Name: "s", Command: "/bin/sh", Args: []string{"-c", script}, Env: []string{"API_KEY=k-4f9a81c2d7e6"},
	})
	wantError(t, v, "echo", nil, client.ErrNotSent, "last words")
	if shown := fmt.Sprint(status(t, p).LastFailure, logs(t, p)); strings.Contains(shown, "d7e6") {
		t.Errorf("status and logs show %s", strings.Fields(shown))
	}
}

func TestStartThatIsKilledGetsABoundedSecondTry(t *testing.T) {
	t.Parallel()
	for kills, want := range map[int]error{2: nil, 1000: client.ErrNotSent} {
		ledger := testserver.NewLedger(t)
		tally := filepath.Join(t.TempDir(), "tally")
		script := fmt.Sprintf(`echo >>"$0"; [ $(wc -l <"$0") -gt %d ] || kill -9 $$; exec "$@"`, kills)
		server := pool.Server{Name: "s", Command: "/bin/sh", Args: append([]string{"-c", script, tally}, ledger.Command(testserver.Script{})...)}
		v := viewOf(t, run(t, pool.Options{}), pool.ViewOptions{}, server)
		if _, err := callTool(t.Context(), v, "echo", args{"text": "hi"}); !errors.Is(err, want) {
			t.Errorf("with %d kills: got %v, want %v", kills, err, want)
		}
	}
}

func TestNoProcessOfAStubbornServerIsLeft(t *testing.T) {
	t.Parallel()
	ledger := testserver.NewLedger(t)
	p := pool.New(pool.Options{})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stopped := make(chan error)
	go func() { stopped <- p.Run(ctx) }()
	v := viewOf(t, p, pool.ViewOptions{}, stdio(ledger, testserver.Script{Stubborn: true}))

	wantText(t, v, "echo", args{"text": "up"}, "up")
	ledger.Await(testserver.Child, "")
	orphan := ledger.Living(testserver.Child)[0]
	ledger.KillServers()
	testserver.Eventually(t, "the replacement", func() bool {
		_, err := callTool(t.Context(), v, "echo", args{"text": "back"})
		return err == nil
	})
	if slices.Contains(ledger.Living(testserver.Child), orphan) {
		t.Error("the replacement runs beside the old server's child")
	}

	stop()
	if err := <-stopped; err != nil {
		t.Fatal(err)
	}
	if left := ledger.Living(testserver.Start, testserver.Child); len(left) > 0 {
		t.Fatalf("left running: %v", left)
	}
	wantError(t, v, "echo", nil, pool.ErrClosed, "")
}

func TestViewsOfBothErasShareAServerThatSpeaksOne(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]testserver.Script{
		"error":     {},
		"silence":   {OnDiscover: testserver.StaySilent},
		"exit":      {OnDiscover: testserver.Exit},
		"refusal":   {OnDiscover: testserver.RefuseInitialize},
		"stateless": {Era: testserver.StatelessEra},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ledger, cache := testserver.NewLedger(t), t.TempDir()
			for _, remembered := range []bool{false, true} {
				before := ledger.Count(testserver.Start, "")
				p := run(t, pool.Options{CacheDir: cache})
				root := viewOf(t, p, pool.ViewOptions{}, stdio(ledger, script))
				var callers sync.WaitGroup
				for _, era := range []client.Era{client.StatelessEra, client.SessionEra} {
					callers.Go(func() { wantText(t, root.Child(pool.ViewOptions{Era: era}), "echo", args{"text": "hi"}, "hi") })
				}
				callers.Wait()
				testserver.Eventually(t, "one process", func() bool { return len(ledger.Living(testserver.Start)) == 1 && len(p.Status()) == 1 })
				if s := status(t, p); s.Clients != 2 || s.LastFailure != nil {
					t.Errorf("status is %+v", s)
				}
				if n := ledger.Count(testserver.Start, "") - before; remembered && n != 1 {
					t.Errorf("%d starts, though the era was known", n)
				}
				root.Close()
				testserver.Eventually(t, "its end", func() bool { return len(ledger.Living(testserver.Start))+len(p.Status()) == 0 })
			}
		})
	}
}

func TestServerThatSpeaksBothErasHasAConnectionForEach(t *testing.T) {
	t.Parallel()
	ledger := testserver.NewLedger(t)
	p := run(t, pool.Options{})
	root := viewOf(t, p, pool.ViewOptions{}, stdio(ledger, testserver.Script{Era: testserver.BothEras}))
	for _, era := range []client.Era{client.StatelessEra, client.SessionEra} {
		if got := catalog(t, root.Child(pool.ViewOptions{Era: era})).Server.Era; got != era {
			t.Errorf("a view of the %v era is served in the %v era", era, got)
		}
	}
}

func TestOddListsStillMakeACatalog(t *testing.T) {
	t.Parallel()
	ledger := testserver.NewLedger(t)
	p := run(t, pool.Options{})
	v := viewOf(t, p, pool.ViewOptions{}, stdio(ledger, testserver.Script{
		PageSize: 3, LoopCursor: true, BrokenLists: true, ExtraTools: []string{"last"},
		RawTools: []string{
			`{"inputSchema":{"type":"object"}}`,
			`{"name":"shapeless"}`,
			`"bare"`,
			`{"name":"numbered","description":7,"inputSchema":{"type":"object"}}`,
			`{"name":"sparse","description":null,"inputSchema":{"type":"object","required":null,"default":null}}`,
			`{"name":"mirrored","inputSchema":{"type":"object","properties":{"a":{"type":"string","x-mcp-header":"no good"}}}}`,
		},
	}))
	got := catalog(t, v)
	if got.Tool("echo") == nil || got.Tool("last") == nil || got.Tool("shapeless") != nil || got.Tool("mirrored") != nil {
		t.Errorf("the tools are %v", names(got.Tools))
	}
	want(t, "a tool with nulls", string(got.Tool("sparse").Definition.Raw()), `{"name":"sparse","inputSchema":{"type":"object","default":null}}`)
	reported := strings.Join(status(t, p).Dropped, "\n")
	for _, want := range []string{"has no name", "shapeless", "numbered", "mirrored", "not objects were dropped from tools/list (1)"} {
		if !strings.Contains(reported, want) {
			t.Errorf("%q is missing from the report:\n%s", want, reported)
		}
	}
}

func TestCacheKeepsDefinitionsByteForByte(t *testing.T) {
	t.Parallel()
	const odd = `{"name":"odd","description":"cut \ud83d","x":{"n":9007199254740993,"f":1.0},"inputSchema":{"type":"object"}}`
	ledger, options := testserver.NewLedger(t), pool.Options{CacheDir: t.TempDir()}
	for range 2 {
		v := viewOf(t, run(t, options), pool.ViewOptions{}, stdio(ledger, testserver.Script{RawTools: []string{odd}}))
		want(t, "definition", string(catalog(t, v).Tool("odd").Definition.Raw()), odd)
	}
	want(t, "starts", ledger.Count(testserver.Start, ""), 1)
}

func TestStderrOfAServerThatAllShareReachesNoCaller(t *testing.T) {
	t.Parallel()
	ledger := testserver.NewLedger(t)
	for share, quoted := range map[pool.Share]bool{pool.ShareWorkspace: true, pool.ShareAll: false} {
		argv := append([]string{"-c", `echo "about another call" >&2; exec "$@"`, "sh"}, ledger.Command(testserver.Script{})...)
		p := run(t, pool.Options{})
		v := viewOf(t, p, pool.ViewOptions{}, pool.Server{Name: "s", Command: "/bin/sh", Args: argv, Share: share})
		catalog(t, v)
		testserver.Eventually(t, "the line", func() bool { return slices.Contains(logs(t, p), "about another call") })
		_, err := callTool(t.Context(), v, "effect", args{"drop": true})
		want(t, fmt.Sprint("stderr in ", err), strings.Contains(fmt.Sprint(err), "about another call"), quoted)
	}
}

func TestServerGetsItsFolderAndEnvironment(t *testing.T) {
	t.Parallel()
	ledger, p := testserver.NewLedger(t), run(t, pool.Options{})
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, account := range []string{"work", "private"} {
		server := stdio(ledger, testserver.Script{})
		server.Dir, server.Env = dir, append(os.Environ(), "ACCOUNT="+account)
		wantText(t, viewOf(t, p, pool.ViewOptions{}, server), "where", args{"key": "ACCOUNT"}, dir+" "+account)
	}
	for _, s := range p.Status() {
		if !slices.Equal(s.DifferingEnv, []string{"ACCOUNT"}) || s.Transport != "stdio" || !slices.Contains(ledger.Living(testserver.Start), s.PID) {
			t.Errorf("status is %+v", s)
		}
	}
}

func TestRemoteServerThatForgetsItsSessionGoesUnnoticed(t *testing.T) {
	t.Parallel()
	ledger := testserver.NewLedger(t)
	remote := ledger.Serve(testserver.Script{})
	v := viewOf(t, run(t, pool.Options{}), pool.ViewOptions{}, pool.Server{Name: "s", URL: remote.URL, Idempotent: []string{"echo"}})
	wantError(t, v, "effect", args{"key": "lost", "drop": true}, client.ErrUnknown, "")
	remote.Restart()
	wantText(t, v, "echo", args{"text": "back"}, "back")
	ledger.WantRuns("lost", 1)
}

func TestRemoteServerThatIsDownKeepsItsToolsAndComesBack(t *testing.T) {
	t.Parallel()
	for _, era := range []testserver.Era{testserver.SessionEra, testserver.StatelessEra} {
		ledger, p := testserver.NewLedger(t), run(t, pool.Options{})
		remote := ledger.Serve(testserver.Script{Era: era})
		v := viewOf(t, p, pool.ViewOptions{}, pool.Server{Name: "s", URL: remote.URL})
		listed := catalog(t, v)
		remote.Kill()
		testserver.Eventually(t, "not_sent", func() bool { // a call that meets a dying socket is unknown
			_, err := callTool(t.Context(), v, "echo", nil)
			return errors.Is(err, client.ErrNotSent)
		})
		if catalog(t, v) != listed || v.Withdrawn("s") || status(t, p).State != pool.StateRestarting {
			t.Errorf("while it is down, status is %+v", status(t, p))
		}
		remote.Restart()
		must(t, p.Restart(t.Context(), "s"))
		wantText(t, v, "echo", args{"text": "back"}, "back")
	}
}

// login is the credentials of a person who has yet to log in.
type login struct{ token atomic.Value }

func (l *login) Token(context.Context) (client.Token, error) {
	token, _ := l.token.Load().(string)
	return client.Token{Value: token}, nil
}

func (*login) Rejected(context.Context, client.Token, *http.Response) error {
	return client.ErrNeedsLogin
}

func TestServerThatNeedsALoginSaysHowAndIsLeftAlone(t *testing.T) {
	t.Parallel()
	remote := testserver.NewLedger(t).Serve(testserver.Script{Token: "granted"})
	logins := map[string]*login{"reader": {}}
	p := run(t, pool.Options{Credentials: func(principal string, _ pool.Server) client.Credentials { return logins[principal] }})
	v := viewOf(t, p, pool.ViewOptions{Principal: "reader"}, pool.Server{Name: "s", URL: remote.URL})
	wantError(t, v, "echo", nil, client.ErrNeedsLogin, "holdfast login s")
	if s := status(t, p); s.State != pool.StateNeedsLogin || !s.NextAttempt.IsZero() {
		t.Fatalf("status is %+v", s)
	}
	logins["reader"].token.Store("granted")
	p.LoggedIn("stranger", "s")
	if s := status(t, p); s.State != pool.StateNeedsLogin {
		t.Fatalf("after another principal's login, the status is %+v", s)
	}
	p.LoggedIn("reader", "s")
	wantText(t, v, "echo", args{"text": "in"}, "in")
}

func TestCallToolAnswersQuestionsAndFollowsTasks(t *testing.T) {
	t.Parallel()
	ledger := testserver.NewLedger(t)
	options := pool.ViewOptions{Era: client.StatelessEra, Capabilities: client.Raw(`{"elicitation":{}}`)}
	v := viewOf(t, run(t, pool.Options{}), options, stdio(ledger, testserver.Script{Era: testserver.StatelessEra, Tasks: true}))
	tasks := 0
	host := client.Host{
		OnTask: func(*client.Task) { tasks++ },
		Ask: func(context.Context, client.Question) (client.Answer, error) {
			return client.Answer{Result: client.Raw(`{"action":"decline"}`)}, nil
		},
	}
	if result, err := v.CallTool(t.Context(), "s", "ask", args{"key": "sure?"}, host); err != nil || !strings.Contains(result.Text(), "decline") {
		t.Errorf("the question gave %v, %v", result, err)
	}
	if result, err := v.CallTool(t.Context(), "s", "slow_compute", args{"seconds": 1}, host); err != nil || result.IsError || tasks == 0 {
		t.Errorf("the task gave %v, %v, after %d updates", result, err, tasks)
	}
}
