package pool_test

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/pool"
)

func TestEqualRecipeKeepsTheConnectionWhateverItsRules(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		var heard inbox
		server := f.server()
		server.Env = []string{"A=1", "B=2"}
		v := viewOf(t, p, pool.ViewOptions{Notify: heard.notify}, server)
		before := catalog(t, v)
		heard.take()

		server.Env = []string{"B=2", "A=1"}
		must(t, v.Add(server))
		want(t, "catalogue", catalog(t, v), before)

		server.Idempotent, server.Approve, server.CallTimeout = []string{"echo"}, []string{"work"}, time.Hour
		must(t, v.Add(server))
		after := catalog(t, v)
		want(t, "rules", after.Tool("echo").Idempotent && after.Tool("work").NeedsApproval && !before.Tool("echo").Idempotent, true)
		wantAll(t, "announcements", heard.take())

		server.IncludeTools, server.ExcludeTools = []string{"l*"}, []string{"log"}
		must(t, v.Replace(server))
		wantAll(t, "tools", names(catalog(t, v).Tools), "life")
		wantAll(t, "announcements", heard.take(), toolsChanged)
		wantError(t, v, "log", nil, pool.ErrUnknownTool, "")
		wantText(t, v, "life", nil, "1")
	})
}

func TestInvalidEditsChangeNothing(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		v := viewOf(t, p, pool.ViewOptions{}, f.server())
		version := v.Version()
		for name, err := range map[string]error{
			"no name":             v.Add(pool.Server{Command: "x"}),
			"no command":          v.SetServers([]pool.Server{{Name: "x"}}),
			"one name twice":      v.SetServers([]pool.Server{f.server("a"), f.server("b")}),
			"a name that is used": v.Add(f.server("other")),
			"replacing nothing":   v.Replace(pool.Server{Name: "x", Command: "x"}),
			"removing nothing":    v.Remove("x"),
			"a parent's server":   v.Child(pool.ViewOptions{}).Remove("s"),
			"restarting nothing":  p.Restart(t.Context(), "x"),
		} {
			want(t, name+" is refused", err != nil, true)
		}
		want(t, "version", v.Version(), version)
	})
}

func TestChangedServerDrainsWhileNewCallersWait(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		v := viewOf(t, p, pool.ViewOptions{}, f.server("old"))
		short, endless := begin(t, v, "work", args{"seconds": 20}), begin(t, v, "work", args{"seconds": 900})
		must(t, v.Replace(f.server("new")))
		want(t, "still listed", v.Known("s") != nil, true)
		wantText(t, v, "life", nil, "2")
		wantAll(t, "starts", f.startTimes(), 0, 30)
		wantOutcome(t, short, nil)
		wantOutcome(t, endless, client.ErrUnknown)
		want(t, "living", f.living(), 1)
	})
}

func TestRemovedServerDrainsAndCountsUntilItIsGone(t *testing.T) {
	bubble(t, pool.Options{Linger: true}, func(t *testing.T, p *pool.Pool, f *fake) {
		p.SetLimits(pool.Limits{Processes: 1})
		var heard inbox
		root := viewOf(t, p, pool.ViewOptions{}, f.server())
		v := root.Child(pool.ViewOptions{Notify: heard.notify})
		call := begin(t, v, "work", args{"seconds": 3})
		must(t, root.Remove("s"))
		wantAll(t, "announcements", heard.take(), allChanged...)
		wantError(t, v, "echo", nil, pool.ErrUnknownServer, "")
		wantText(t, viewOf(t, p, pool.ViewOptions{}, f.server("another")), "life", nil, "2")
		wantAll(t, "starts", f.startTimes(), 0, 3)
		wantOutcome(t, call, nil)
	})
}

func TestFailedReplacementRollsBackUnderTheNewRules(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		v := viewOf(t, p, pool.ViewOptions{}, f.server("old"))
		wantText(t, v, "life", nil, "1")
		next := newFake()
		next.setBroken(true)
		changed := next.server("new")
		changed.ExcludeTools = []string{"crash"}
		must(t, v.Replace(changed))

		wantText(t, v, "life", nil, "2")
		wantError(t, v, "crash", nil, pool.ErrUnknownTool, "")
		synctest.Wait()
		want(t, "reported", slices.ContainsFunc(status(t, p).History, func(e pool.Event) bool { return e.Reason == pool.ReasonRolledBack }), true)

		must(t, v.SetServers([]pool.Server{changed}))
		pass(time.Minute)
		want(t, "tries of the failed recipe", next.started(), 1)

		next.setBroken(false)
		must(t, p.Restart(t.Context(), "s"))
		wantAll(t, "recipe after a restart", v.Server("s").Args, "new")
		want(t, "old processes", f.living(), 0)
	})
}

func TestFailedReplacementUndoesNothingDoneMeanwhile(t *testing.T) {
	for name, test := range map[string]struct {
		meanwhile func(*pool.View, *atomic.Bool) error
		err       error
	}{
		"removal":    {func(v *pool.View, _ *atomic.Bool) error { return v.Remove("s") }, pool.ErrUnknownServer},
		"disconnect": {func(v *pool.View, _ *atomic.Bool) error { return v.Disconnect("s") }, pool.ErrDisabled},
		"distrust":   {func(_ *pool.View, revoked *atomic.Bool) error { revoked.Store(true); return nil }, pool.ErrUntrusted},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
				var revoked atomic.Bool
				v := viewOf(t, p, pool.ViewOptions{Trust: func(*pool.Server) bool { return !revoked.Load() }}, f.server("old"))
				catalog(t, v)
				next := newFake()
				next.hold()
				changed := next.server("new")
				changed.StartTimeout = 3 * time.Second
				must(t, v.Replace(changed))
				waiting := begin(t, v, "echo", nil)
				want(t, "starts of the new recipe", next.started(), 1)

				must(t, test.meanwhile(v, &revoked))
				wantOutcome(t, waiting, client.ErrNotSent, test.err)
				pass(time.Hour)
				wantError(t, v, "echo", nil, test.err, "")
				want(t, "starts", f.started()+next.started(), 2)
				want(t, "living", f.living()+next.living(), 0)
			})
		})
	}
}

func TestQueuedAdditionChecksAgainBeforeItStarts(t *testing.T) {
	for name, test := range map[string]struct {
		meanwhile func(*pool.View, *atomic.Bool) error
		skip      pool.Reason
	}{
		"removal":    {func(v *pool.View, _ *atomic.Bool) error { return v.Remove("s") }, pool.ReasonRemoved},
		"disconnect": {func(v *pool.View, _ *atomic.Bool) error { return v.Disconnect("s") }, pool.ReasonDisconnected},
		"distrust":   {func(_ *pool.View, revoked *atomic.Bool) error { revoked.Store(true); return nil }, pool.ReasonUntrusted},
	} {
		t.Run(name, func(t *testing.T) {
			var skips record[pool.Reason]
			bubble(t, pool.Options{OnSkip: func(e pool.Event) { skips.add(e.Reason) }}, func(t *testing.T, p *pool.Pool, f *fake) {
				var revoked atomic.Bool
				v := viewOf(t, p, pool.ViewOptions{Trust: func(*pool.Server) bool { return !revoked.Load() }}, f.server("old"))
				catalog(t, v)
				release := f.holdCleanup()
				must(t, v.Remove("s"))
				must(t, v.Add(f.server("new")))
				queued := begin(t, v, "echo", nil)

				must(t, test.meanwhile(v, &revoked))
				release()
				wantOutcome(t, queued, client.ErrNotSent)
				pass(time.Hour)
				want(t, "starts", f.started(), 1)
				wantAll(t, "skips", skips.take(), test.skip)
			})
		})
	}
}

func TestProcessThatLosesTrustInItsHandshakeIsStopped(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		var revoked atomic.Bool
		v := viewOf(t, p, pool.ViewOptions{Trust: func(*pool.Server) bool { return !revoked.Load() }}, f.server())
		release := f.hold()
		call := begin(t, v, "echo", nil)
		revoked.Store(true)
		release()
		wantOutcome(t, call, client.ErrNotSent, pool.ErrUntrusted)
		want(t, "living", f.living(), 0)
		want(t, "state", status(t, p).State, pool.StateUntrusted)

		revoked.Store(false)
		wantText(t, v, "life", nil, "2")
	})
}

func TestDisconnectKeepsTheEntryAndBlocksRecovery(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		v := viewOf(t, p, pool.ViewOptions{}, f.server())
		catalog(t, v)
		must(t, v.Disconnect("s"))
		want(t, "living", f.living(), 0)

		must(t, v.Replace(f.server("changed")))
		want(t, "restart", errors.Is(p.Restart(t.Context(), "s"), pool.ErrDisabled), true)
		snapshot := prepare(t, v)
		want(t, "tools and notices", len(snapshot.Tools)+len(snapshot.Notices), 0)
		pass(time.Hour)
		want(t, "entries", len(v.Servers()), 1)
		want(t, "starts", f.started(), 1)

		must(t, v.Reconnect("s"))
		wantText(t, v, "life", nil, "2")
	})
}

func TestDisconnectLeavesOtherViewsTheirConnection(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		one, other := viewOf(t, p, pool.ViewOptions{}, f.server()), viewOf(t, p, pool.ViewOptions{}, f.server())
		wantText(t, one, "life", nil, "1")
		wantText(t, other, "life", nil, "1")
		must(t, one.Disconnect("s"))
		synctest.Wait()
		wantError(t, one, "life", nil, pool.ErrDisabled, "")
		wantText(t, other, "life", nil, "1")
		want(t, "its own status", one.Status()[0].State, pool.StateDisabled)
		want(t, "the other's", other.Status()[0].State, pool.StateReady)
	})
}
