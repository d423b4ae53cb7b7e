package pool_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/pool"
)

func TestOnlyWhatTheOperatorAllowsIsRepeated(t *testing.T) {
	for name, test := range map[string]struct {
		rules   pool.Server
		request pool.Request
		tool    string
		runs    int
	}{
		"by default":           {tool: "work", runs: 1},
		"listed":               {rules: pool.Server{Idempotent: []string{"wo*"}}, tool: "work", runs: 3},
		"hinted by the server": {tool: "peek", runs: 1},
		"hints believed":       {rules: pool.Server{Hinted: true}, tool: "peek", runs: 3},
		"no hint to believe":   {rules: pool.Server{Hinted: true}, tool: "work", runs: 1},
		"once":                 {rules: pool.Server{Idempotent: []string{"*"}}, request: pool.Request{Once: true}, tool: "work", runs: 1},
		"under approval":       {rules: pool.Server{Idempotent: []string{"*"}, Approve: []string{"work"}}, tool: "work", runs: 1},
		"begun elsewhere":      {rules: pool.Server{Idempotent: []string{"*"}}, request: pool.Request{Attempt: 1}, tool: "work", runs: 2},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
				test.rules.Name, test.rules.Dial = "s", f.dial
				test.request.Request = toolCall(t, test.tool, args{"seconds": 60}).Request
				call := viewOf(t, p, pool.ViewOptions{}, test.rules).Start("s", test.request)
				done := make(chan outcome, 1)
				go func() {
					text, err := finish(t, call)
					done <- outcome{text, err}
				}()
				for range 5 {
					f.kill()
				}
				wantOutcome(t, done, client.ErrUnknown)
				want(t, "runs", f.count("tools/call "+test.tool), test.runs)
			})
		})
	}
}

func TestProtocolReadIsTriedThreeTimes(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		call := viewOf(t, p, pool.ViewOptions{}, f.server()).Start("s", pool.Request{Method: "resources/read"})
		_, err := finish(t, call)
		want(t, "unknown", errors.Is(err, client.ErrUnknown), true)
		want(t, "reads", f.count("resources/read "), 3)
	})
}

func TestRepeatIsMarkedBeforeItIsSent(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		server := f.server()
		server.Idempotent = []string{"crash"}
		request := toolCall(t, "crash", nil)
		request.Meta = client.Object{{Name: "progressToken", Value: client.Raw(`"mine"`)}}
		call := viewOf(t, p, pool.ViewOptions{}, server).Start("s", request)

		event, err := call.Next(t.Context())
		must(t, err)
		want(t, "token", event.Notification.Body.Text("progressToken"), "mine")
		want(t, "mark", string(event.Notification.Meta.Get("holdfast/attempt")), "2")
		want(t, "attempts", call.Attempts(), 2)
		pass(time.Minute)
		want(t, "runs", f.count("tools/call crash"), 1)

		f.setBroken(true)
		f.kill()
		if _, err := call.Next(t.Context()); !errors.Is(err, client.ErrUnknown) || errors.Is(err, client.ErrNotSent) {
			t.Errorf("a repeat that could not be sent ended in %v", err)
		}
	})
}

func TestStartSendsAtOnceAndNextCanBeResumed(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		v := viewOf(t, p, pool.ViewOptions{}, f.server())
		catalog(t, v)
		call := v.Start("s", toolCall(t, "work", args{"seconds": 10}))
		synctest.Wait()
		want(t, "sent", f.count("tools/call work"), 1)
		want(t, "calls in flight", status(t, p).Calls, 1)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := call.Next(ctx)
		want(t, "error", err, context.DeadlineExceeded)
		event, err := call.Next(t.Context())
		want(t, "replied", err == nil && event.Reply != nil, true)
		_, err = call.Next(t.Context())
		want(t, "after the reply", err, io.EOF)
		want(t, "calls in flight", status(t, p).Calls, 0)
	})
}

func TestTimeoutAndCancelTellTheServerAndLeaveItRunning(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		server := f.server()
		server.CallTimeout, server.Idempotent = 3*time.Second, []string{"*"}
		v := viewOf(t, p, pool.ViewOptions{}, server)
		wantError(t, v, "work", args{"seconds": 60}, client.ErrUnknown, "callTimeout of 3s")
		want(t, "waited", time.Since(f.began), 3*time.Second)

		call := v.Start("s", toolCall(t, "work", args{"seconds": 60}))
		time.AfterFunc(time.Second, func() { call.Cancel("enough") })
		_, err := finish(t, call)
		want(t, "cancelled", errors.Is(err, client.ErrCancelled) && errors.Is(err, client.ErrUnknown), true)

		wantText(t, v, "life", nil, "1")
		want(t, "runs", f.count("tools/call work"), 2)
		want(t, "cancellations", f.count("notifications/cancelled "), 2)
	})
}

func TestCallTimeoutMayBeLongerThanTheClientsDefault(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		server := f.server()
		server.CallTimeout = 2 * time.Hour
		_, err := callTool(t.Context(), viewOf(t, p, pool.ViewOptions{}, server), "work", args{"seconds": 3600})
		must(t, err)
		want(t, "waited", time.Since(f.began), time.Hour)
	})
}

func TestCancelWakesACallThatWaitsForItsServer(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		release := f.hold()
		call := viewOf(t, p, pool.ViewOptions{}, f.server()).Start("s", toolCall(t, "work", nil))
		time.AfterFunc(time.Second, func() { call.Cancel("enough") })
		_, err := call.Next(t.Context())
		want(t, "not sent", errors.Is(err, client.ErrCancelled) && errors.Is(err, client.ErrNotSent), true)
		release()
		want(t, "runs", f.count("tools/call work"), 0)
	})
}

func TestCallOutlivesItsViewAndItsViewsParent(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		server := f.server()
		server.Idempotent = []string{"work"}
		parent := viewOf(t, p, pool.ViewOptions{}, server)
		child := parent.Child(pool.ViewOptions{})
		call := begin(t, child, "work", args{"seconds": 600})
		parent.Close()
		wantError(t, child, "echo", nil, pool.ErrClosed, "")
		f.kill()
		wantOutcome(t, call, nil)
		want(t, "living", f.living(), 0)
	})
}

// Callers race against every way of upsetting a server. Each call has its own tool name, by which
// the server counts it.
func TestGuaranteesHoldUnderRandomUpsets(t *testing.T) {
	for seed := range uint64(12) {
		bubble(t, pool.Options{Linger: seed%2 == 0}, func(t *testing.T, p *pool.Pool, f *fake) {
			random := rand.New(rand.NewPCG(seed, 0))
			p.SetLimits(pool.Limits{Processes: 2})
			root := viewOf(t, p, pool.ViewOptions{}, f.server())
			upsets := []func(){
				f.kill,
				func() { f.setBroken(random.IntN(3) == 0) },
				func() { p.SetDisabled("s", random.IntN(3) == 0) },
				func() { must(t, root.SetServers([]pool.Server{f.server(strconv.Itoa(random.IntN(3)))})) },
				func() { _ = root.Remove("s") },
				func() { _ = root.Disconnect("s") },
				func() { _ = root.Reconnect("s") },
				func() { _ = p.Restart(t.Context(), "s") },
				func() { time.Sleep(time.Duration(random.IntN(8)) * time.Second) },
			}
			var callers sync.WaitGroup
			for n := range 150 {
				tool := "tool" + strconv.Itoa(n)
				v := root.Child(pool.ViewOptions{Principal: strconv.Itoa(random.IntN(3)), Era: client.Era(1 + random.IntN(2))})
				callers.Go(func() {
					defer v.Close()
					_, err := callTool(t.Context(), v, tool, nil)
					runs := f.count("tools/call " + tool)
					truthful := err == nil && runs == 1 || errors.Is(err, client.ErrNotSent) && runs == 0 || errors.Is(err, client.ErrUnknown) && runs <= 1
					if !truthful {
						t.Errorf("seed %d: %s ran %d times and ended in %v", seed, tool, runs, err)
					}
				})
				upsets[random.IntN(len(upsets))]()
			}
			callers.Wait()
			want(t, "within the budget", f.living() <= 2, true)

			f.setBroken(false)
			p.SetDisabled("s", false)
			must(t, root.SetServers([]pool.Server{f.server("last")}))
			must(t, root.Reconnect("s"))
			wantText(t, root, "echo", args{"text": "back"}, "back")
			root.Close()
			pass(time.Hour)
			want(t, "living", f.living(), 0)
			want(t, "connections", len(p.Status()), 0)
		})
	}
}

func TestCallThatARestartCutsShortSaysSo(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		v := viewOf(t, p, pool.ViewOptions{}, f.server())
		call := begin(t, v, "work", args{"seconds": 60})
		must(t, p.Restart(t.Context(), "s"))
		want(t, "error", (<-call).err.Error(), `the request may have run: server "s" was stopped (restart requested)`)
	})
}
