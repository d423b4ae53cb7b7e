package pool_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/pool"
)

const toolsChanged = "tools/list_changed"

var allChanged = []string{toolsChanged, "prompts/list_changed", "resources/list_changed"}

func TestLadderParksAndThenTriesQuietly(t *testing.T) {
	var events record[string]
	onStatus := func(e pool.Event) { events.add(strings.TrimSuffix(e.String(), ": "+e.Error)) }
	bubble(t, pool.Options{OnStatus: onStatus}, func(t *testing.T, p *pool.Pool, f *fake) {
		var heard inbox
		v := viewOf(t, p, pool.ViewOptions{}, f.server()).Child(pool.ViewOptions{Notify: heard.notify})
		catalog(t, v)
		wantText(t, v, "life", nil, "1")
		f.setBroken(true)
		f.kill()

		pass(2 * time.Hour)
		const parked, m = 21, 60
		wantAll(t, "starts", f.startTimes(), 0, 1, 5, parked, parked+m, parked+3*m, parked+7*m, parked+15*m, parked+31*m, parked+61*m, parked+91*m)
		wantAll(t, "events", events.take(),
			"s is starting: first start",
			"s is ready: first start",
			"s is restarting: connection lost",
			"s is restarting: attempt failed (attempt 1 of 3)",
			"s is restarting: attempt failed (attempt 2 of 3)",
			"s is parked: exhausted (attempt 3 of 3)")
		wantAll(t, "announcements", heard.take(), allChanged...)
		want(t, "withdrawn", v.Withdrawn("s"), true)
		want(t, "its names still route", v.Known("s").Tool("echo") != nil, true)

		f.setBroken(false)
		pass(5 * time.Minute)
		wantAll(t, "events", events.take(), "s is ready: restarted")
		wantAll(t, "announcements", heard.take(), allChanged...)
		want(t, "withdrawn", v.Withdrawn("s"), false)
	})
}

func TestHTTPLadderParksWithItsToolsListed(t *testing.T) {
	var f *fake
	connect := func(ctx context.Context, _ pool.Placement, config client.Config) (*client.Conn, error) {
		config.Dial = f.dial
		return client.Connect(ctx, config)
	}
	bubble(t, pool.Options{Connect: connect}, func(t *testing.T, p *pool.Pool, server *fake) {
		f = server
		v := viewOf(t, p, pool.ViewOptions{}, pool.Server{Name: "s", URL: "http://tracker.test/mcp"})
		catalog(t, v)
		f.setBroken(true)
		f.kill()
		pass(3 * time.Minute)
		wantAll(t, "starts", f.startTimes(), 0, 0, 1, 5, 21, 51, 81, 111, 141)
		want(t, "state", status(t, p).State, pool.StateParked)
		want(t, "withdrawn", v.Withdrawn("s"), false)
	})
}

func TestLadderResetsOnlyForAProcessThatProvedItself(t *testing.T) {
	for name, test := range map[string]struct {
		prove func(*testing.T, *pool.View)
		next  time.Duration
	}{
		"nothing":  {func(*testing.T, *pool.View) {}, 4 * time.Second},
		"answered": {func(t *testing.T, v *pool.View) { wantText(t, v, "life", nil, "2") }, time.Second},
		"lived":    {func(*testing.T, *pool.View) { pass(10 * time.Second) }, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
				v := viewOf(t, p, pool.ViewOptions{}, f.server())
				catalog(t, v)
				f.kill()
				pass(time.Second)
				test.prove(t, v)
				f.kill()
				want(t, "delay", time.Until(status(t, p).NextAttempt), test.next)
			})
		})
	}
}

func TestDemandHasACooldownAndLeavesTheLadderAlone(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		v := viewOf(t, p, pool.ViewOptions{}, f.server())
		f.setBroken(true)
		for range 15 {
			wantError(t, v, "echo", nil, client.ErrNotSent, "told to fail")
			pass(time.Second)
		}
		pass(10 * time.Second)
		wantAll(t, "starts", f.startTimes(), 0, 1, 5, 10, 21)

		f.setBroken(false)
		wantError(t, v, "echo", nil, client.ErrNotSent, "told to fail")
		must(t, p.Restart(t.Context(), "s"))
		wantText(t, v, "life", nil, "6")
	})
}

func TestListingRevivesAParkedServer(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		v := viewOf(t, p, pool.ViewOptions{}, f.server())
		known := catalog(t, v)
		f.setBroken(true)
		f.kill()
		pass(30 * time.Second)
		f.setBroken(false)
		want(t, "catalogue", catalog(t, v), known)
		synctest.Wait()
		want(t, "withdrawn", v.Withdrawn("s"), false)
	})
}

func TestCallerThatGivesUpLeavesTheAttemptToTheOthers(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		v := viewOf(t, p, pool.ViewOptions{}, f.server())
		release := f.hold()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := callTool(ctx, v, "work", nil); !errors.Is(err, client.ErrNotSent) {
			t.Errorf("got %v", err)
		}
		patient := begin(t, v, "echo", nil)
		release()
		wantOutcome(t, patient, nil)
		want(t, "starts", f.started(), 1)
		want(t, "runs of the call that was given up", f.count("tools/call work"), 0)
	})
}

func TestStartTimeoutFailsItsCallers(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		server := f.server()
		server.StartTimeout = 3 * time.Second
		f.hold()
		wantError(t, viewOf(t, p, pool.ViewOptions{}, server), "echo", nil, client.ErrNotSent, "startTimeout of 3s")
		want(t, "waited", time.Since(f.began), 3*time.Second)
	})
}

func TestLadderSkipsATurnThatComesDuringAnotherAttempt(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		server := f.server()
		server.StartTimeout = 3 * time.Second
		v := viewOf(t, p, pool.ViewOptions{}, server)
		catalog(t, v)
		f.hold()
		f.kill()
		wantError(t, v, "echo", nil, client.ErrNotSent, "")
		pass(5 * time.Second)
		wantAll(t, "starts", f.startTimes(), 0, 0, 7)
		want(t, "skips", status(t, p).Skips[pool.ReasonBusy], 1)
	})
}

func TestServerThatDiesOfItsListingIsNotHammered(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		v := viewOf(t, p, pool.ViewOptions{}, f.server())
		f.set(func() { f.ignored = []string{"tools/list"} })
		go f.kill()
		for range 3 {
			if _, err := v.Catalog(t.Context(), "s"); err == nil {
				t.Error("it has a catalogue")
			}
		}
		want(t, "starts", f.started(), 1)
	})
}

func TestDisablingCutsAWaitShortAndOutlastsDemand(t *testing.T) {
	var skips record[pool.Reason]
	bubble(t, pool.Options{OnSkip: func(e pool.Event) { skips.add(e.Reason) }}, func(t *testing.T, p *pool.Pool, f *fake) {
		var heard inbox
		v := viewOf(t, p, pool.ViewOptions{}, f.server()).Child(pool.ViewOptions{Notify: heard.notify})
		catalog(t, v)
		f.kill()
		version := v.Version()
		p.SetDisabled("s", true)
		want(t, "state", status(t, p).State, pool.StateDisabled)
		want(t, "the version moved", v.Version() != version, true)
		wantAll(t, "skips", skips.take(), pool.ReasonDisabled)
		wantAll(t, "announcements", heard.take(), allChanged...)

		wantError(t, v, "echo", nil, pool.ErrDisabled, "holdfast enable s")
		want(t, "restart", errors.Is(p.Restart(t.Context(), "s"), pool.ErrDisabled), true)
		pass(time.Hour)
		want(t, "starts", f.started(), 1)

		p.SetDisabled("s", false)
		wantAll(t, "announcements", heard.take(), allChanged...)
		wantText(t, v, "life", nil, "2")
	})
}

func TestServersThatMayNotStartSayWhy(t *testing.T) {
	unset := errors.New("${API_KEY} is not set")
	for name, test := range map[string]struct {
		prepare func(*pool.Pool, *pool.Server)
		err     error
		state   pool.State
	}{
		"disabled":                {func(_ *pool.Pool, s *pool.Server) { s.Disabled = true }, pool.ErrDisabled, pool.StateDisabled},
		"disabled before it came": {func(p *pool.Pool, _ *pool.Server) { p.SetDisabled("s", true) }, pool.ErrDisabled, pool.StateDisabled},
		"untrusted":               {func(_ *pool.Pool, s *pool.Server) { s.Untrusted = true }, pool.ErrUntrusted, pool.StateUntrusted},
		"broken":                  {func(_ *pool.Pool, s *pool.Server) { s.Broken = unset }, unset, pool.StateParked},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
				server := f.server()
				test.prepare(p, &server)
				v := viewOf(t, p, pool.ViewOptions{}, server)
				want(t, "state before use", status(t, p).State, test.state)
				wantError(t, v, "echo", nil, test.err, "")
				want(t, "state", status(t, p).State, test.state)
				want(t, "withdrawn", v.Withdrawn("s"), true)
				want(t, "starts", f.started(), 0)
			})
		})
	}
}

func TestBarrierOutlastsItsCallers(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		v := viewOf(t, p, pool.ViewOptions{}, f.server())
		catalog(t, v)
		release := f.holdCleanup()
		f.kill()
		for range 3 {
			asked := time.Now()
			wantError(t, v, "echo", nil, client.ErrNotSent, "has not ended")
			want(t, "waited", time.Since(asked), 5*time.Second)
		}
		pass(time.Hour)
		want(t, "starts", f.started(), 1)
		release()
		wantText(t, v, "life", nil, "2")
	})
}

func TestRunGivesUpOnACleanupThatNeverEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, f := pool.New(pool.Options{}), newFake()
		catalog(t, viewOf(t, p, pool.ViewOptions{}, f.server()))
		defer f.holdCleanup()()
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if err := p.Run(ctx); err == nil || !strings.Contains(err.Error(), `["s"] would not end`) {
			t.Errorf("Run returned %v", err)
		}
	})
}

func TestShutdownEndsCallsAndHandshakesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, f := pool.New(pool.Options{}), newFake()
		root := viewOf(t, p, pool.ViewOptions{}, f.server())
		running := begin(t, root, "work", args{"seconds": 60})
		f.hold()
		waiting := begin(t, root.Child(pool.ViewOptions{Principal: "other"}), "work", nil)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		must(t, p.Run(ctx))
		wantOutcome(t, running, client.ErrUnknown)
		wantOutcome(t, waiting, client.ErrNotSent, pool.ErrClosed)
		want(t, "living", f.living(), 0)
		want(t, "took", time.Since(f.began), 0)
	})
}

func TestIdleServerStopsAndStartsAgainOnUse(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		server := f.server()
		server.IdleStop = time.Minute
		v := viewOf(t, p, pool.ViewOptions{}, server)
		wantText(t, v, "work", args{"seconds": 150}, "done")
		pass(59 * time.Second)
		want(t, "living", f.living(), 1)
		pass(time.Second)
		want(t, "living", f.living(), 0)
		prepare(t, v)
		want(t, "state", status(t, p).State, pool.StateIdle)
		wantText(t, v, "life", nil, "2")
	})
}

func TestLongestIdleServerMakesRoom(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		p.SetLimits(pool.Limits{Processes: 2})
		var views []*pool.View
		for i := range 3 {
			views = append(views, viewOf(t, p, pool.ViewOptions{}, f.server(fmt.Sprint(i))))
			wantText(t, views[i], "life", nil, fmt.Sprint(i+1))
			pass(time.Second)
		}
		want(t, "living", f.living(), 2)
		wantText(t, views[1], "life", nil, "2")

		short, long := begin(t, views[1], "work", args{"seconds": 7}), begin(t, views[2], "work", args{"seconds": 60})
		wantError(t, views[0], "life", nil, client.ErrNotSent, "limits.processes")
		wantText(t, views[0], "life", nil, "4")
		wantOutcome(t, short, nil)
		wantOutcome(t, long, nil)
	})
}

func TestMoreServersThanProcessesAreAllListed(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		p.SetLimits(pool.Limits{Processes: 2})
		v := p.View(pool.ViewOptions{})
		for i := range 12 {
			must(t, v.Add(pool.Server{Name: fmt.Sprint("s", i), Dial: f.dial}))
		}
		want(t, "prompts", len(prepare(t, v).Prompts), 12)
		want(t, "starts", f.started(), 12)
		want(t, "living", f.living(), 2)
	})
}

func TestHungServerIsReplacedOnlyWhenItHasNoCall(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		v := viewOf(t, p, pool.ViewOptions{}, f.server())
		catalog(t, v)
		pass(2*time.Minute + time.Second)
		want(t, "starts of a server that answers pings", f.started(), 1)

		f.set(func() { f.ignored = []string{"ping"} })
		pass(2 * time.Minute)
		want(t, "starts of a server that ignores pings", f.started(), 1)

		f.set(func() { f.ignored = []string{"ping", "tools/list"} })
		pass(45 * time.Second) // a check is now overdue
		wantText(t, v, "work", args{"seconds": 300}, "done")
		want(t, "starts of a busy server", f.started(), 1)

		f.set(func() { f.ignored, f.deaf = nil, true })
		pass(55 * time.Second)
		want(t, "starts of a hung server", f.started(), 2)
		want(t, "cause", strings.Contains(status(t, p).LastFailure.Error, "ping"), true)
	})
}

func TestSlowWatcherLosesOldEventsAndDelaysNothing(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		events := p.Watch(t.Context())
		v := viewOf(t, p, pool.ViewOptions{}, f.server())
		for range 150 {
			wantText(t, v, "echo", args{"text": "hi"}, "hi")
			f.kill()
		}
		for first := range events {
			want(t, "the first event is gone", first.Reason != pool.ReasonFirstStart, true)
			break
		}
		want(t, "history", len(status(t, p).History), 20)
		want(t, "restarts", status(t, p).Restarts, 149)
	})
}

func TestStartAfterAnIdleStopIsNoRestart(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		v := viewOf(t, p, pool.ViewOptions{}, f.server())
		wantText(t, v, "life", nil, "1")
		pass(time.Hour)
		wantText(t, v, "life", nil, "2")
		want(t, "restarts", status(t, p).Restarts, 0)
	})
}
