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

func TestWhoSharesAConnection(t *testing.T) {
	type options = pool.ViewOptions
	raw := func(text string) client.Raw { return client.Raw(text) }
	for name, test := range map[string]struct {
		share  pool.Share
		a, b   options
		starts int
	}{
		"sessions":           {pool.ShareWorkspace, options{Session: "1"}, options{Session: "2"}, 1},
		"principals":         {pool.ShareWorkspace, options{Principal: "ci"}, options{Principal: "reader"}, 2},
		"roots":              {pool.ShareWorkspace, options{Roots: raw(`[{"uri":"file:///a"}]`)}, options{Roots: raw(`[{"uri":"file:///b"}]`)}, 2},
		"sampling":           {pool.ShareWorkspace, options{Capabilities: raw(`{"sampling":{}}`)}, options{}, 2},
		"other capabilities": {pool.ShareWorkspace, options{Capabilities: raw(`{"experimental":{"x":{}}}`)}, options{}, 1},
		"spelling": {
			pool.ShareWorkspace,
			options{Capabilities: raw(`{"sampling":{},"elicitation":{"url":{},"form":{}}}`)},
			options{Capabilities: raw(`{"elicitation": {"form": {}, "url": {}}, "sampling": {}}`)},
			1,
		},
		"own sessions":           {pool.ShareSession, options{Session: "1"}, options{Session: "2"}, 2},
		"no session":             {pool.ShareSession, options{Principal: "ci"}, options{Principal: "ci"}, 1},
		"no session, principals": {pool.ShareSession, options{Principal: "ci"}, options{Principal: "reader"}, 2},
		"all":                    {pool.ShareAll, options{Principal: "ci", Roots: raw(`[]`)}, options{Principal: "reader", Capabilities: raw(`{"sampling":{}}`)}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
				server := f.server()
				server.Share = test.share
				wantText(t, viewOf(t, p, test.a, server), "life", nil, "1")
				wantText(t, viewOf(t, p, test.b, server), "life", nil, fmt.Sprint(test.starts))
				if test.share == pool.ShareAll {
					f.set(func() { wantAll(t, "capabilities offered", f.offers, "{}") })
				}
			})
		})
	}
}

func TestViewWhoseRootsChangeMovesAlone(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		root := viewOf(t, p, pool.ViewOptions{Roots: client.Raw(`[]`)}, f.server())
		mover := root.Child(pool.ViewOptions{})
		wantText(t, root, "life", nil, "1")
		wantText(t, mover, "life", nil, "1")
		catalog(t, mover)
		mover.SetRoots(client.Raw(`[{"uri":"file:///b"}]`))
		want(t, "listed, with no start before its next use", mover.Known("s") != nil && f.living() == 1, true)
		wantText(t, mover, "life", nil, "2")
		wantText(t, root, "life", nil, "1")
	})
}

func TestConnectionClosesWithItsLastView(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		one, other := viewOf(t, p, pool.ViewOptions{}, f.server()), viewOf(t, p, pool.ViewOptions{}, f.server())
		wantText(t, one, "life", nil, "1")
		wantText(t, other, "life", nil, "1")
		want(t, "clients", status(t, p).Clients, 2)
		one.Close()
		want(t, "living", f.living(), 1)
		other.Close()
		want(t, "living", f.living(), 0)
		want(t, "statuses", len(p.Status()), 0)
	})
}

func TestLingeringConnectionWaitsForTheNextClient(t *testing.T) {
	bubble(t, pool.Options{Linger: true}, func(t *testing.T, p *pool.Pool, f *fake) {
		for range 2 {
			v := viewOf(t, p, pool.ViewOptions{}, f.server())
			wantText(t, v, "life", nil, "1")
			v.Close()
			pass(pool.DefaultIdleStop - time.Second)
		}
		pass(time.Second)
		want(t, "living", f.living(), 0)
	})
}

func TestLingeringServerFinishesAStartThatItsClientGaveUpOn(t *testing.T) {
	bubble(t, pool.Options{Linger: true}, func(t *testing.T, p *pool.Pool, f *fake) {
		release := f.hold()
		impatient := viewOf(t, p, pool.ViewOptions{}, f.server())
		prepare(t, impatient)
		impatient.Close()
		release()
		want(t, "living, with no call served", f.living(), 0)
		want(t, "cached", viewOf(t, p, pool.ViewOptions{}, f.server()).Known("s") != nil, true)
	})
}

func TestSessionsOwnServerStaysAndItsLossIsToldOnce(t *testing.T) {
	bubble(t, pool.Options{Linger: true}, func(t *testing.T, p *pool.Pool, f *fake) {
		p.SetLimits(pool.Limits{Processes: 1})
		server := f.server()
		server.Share = pool.ShareSession
		root := viewOf(t, p, pool.ViewOptions{}, server)
		v, rival := root.Child(pool.ViewOptions{Session: "1"}), root.Child(pool.ViewOptions{Session: "2"})
		wantText(t, v, "life", nil, "1")
		pass(2 * pool.DefaultIdleStop)
		wantError(t, rival, "life", nil, client.ErrNotSent, "limits.processes")
		rival.Close()
		wantText(t, v, "life", nil, "1")

		f.kill()
		wantOutcome(t, begin(t, v, "work", nil), client.ErrNotSent, pool.ErrStateLost)
		wantText(t, v, "life", nil, "2")

		server.Args = []string{"changed"}
		must(t, root.Replace(server))
		wantOutcome(t, begin(t, v, "work", nil), client.ErrNotSent, pool.ErrStateLost)
		wantText(t, v, "life", nil, "3")
		want(t, "runs", f.count("tools/call work"), 0)

		v.Close()
		want(t, "living", f.living(), 0)
	})
}

func TestChildInheritsOrOverridesAndReleasesOnlyItsOwn(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		parent := viewOf(t, p, pool.ViewOptions{Name: "agent", Principal: "reader"}, f.server())
		heir, rebel := parent.Child(pool.ViewOptions{}), parent.Child(pool.ViewOptions{Name: "sub-agent"})
		own := newFake()
		must(t, rebel.Add(own.server("own")))
		rebelEvents := rebel.Watch(t.Context())
		wantText(t, parent, "life", nil, "1")
		wantText(t, heir, "life", nil, "1")
		wantText(t, rebel, "life", nil, "1")
		for event := range rebelEvents {
			want(t, "whose events the child sees", event.Connection, rebel.Status()[0].ID)
			break
		}

		own.kill()
		var shown []string
		for _, s := range p.Status() {
			shown = append(shown, fmt.Sprint(s.Name, " ", s.Owner, " ", s.State))
		}
		wantAll(t, "statuses", shown, "s agent ready", "s sub-agent restarting")

		must(t, parent.Add(pool.Server{Name: "added", Dial: f.dial}))
		want(t, "a later server is inherited", rebel.Servers()[0].Name, "added")
		must(t, rebel.Remove("s"))
		wantText(t, rebel, "life", nil, "1")
		heir.Close()
		rebel.Close()
		pass(time.Minute)
		wantText(t, parent, "life", nil, "1")
		want(t, "starts", f.started()+own.started(), 2)
	})
}

func TestEachViewHasItsOwnTrustAndFilter(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		root := viewOf(t, p, pool.ViewOptions{}, f.server())
		wary := root.Child(pool.ViewOptions{Trust: func(*pool.Server) bool { return false }})
		narrow := root.Child(pool.ViewOptions{Filter: func(_, tool string) bool { return tool == "life" }}).Child(pool.ViewOptions{})
		want(t, "tools", len(prepare(t, root).Tools), 6)

		want(t, "tools under a filter", len(prepare(t, narrow).Tools), 1)
		wantError(t, narrow, "echo", nil, pool.ErrUnknownTool, "")
		wantText(t, narrow, "life", nil, "1")

		snapshot := prepare(t, wary)
		want(t, "untrusted", len(snapshot.Tools) == 0 && errors.Is(snapshot.Notices[0].Err, pool.ErrUntrusted), true)
		wantError(t, wary, "echo", nil, pool.ErrUntrusted, "")
		want(t, "runs", f.count("tools/call echo"), 0)
	})
}

func TestPermitRunsBeforeEveryAttempt(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		denial := errors.New("not again")
		var asked record[string]
		permit := func(_ context.Context, a pool.Attempt) error {
			asked.add(fmt.Sprint(a.Server, " ", a.Tool, " ", a.Arguments, " ", a.Number))
			if a.Number == 3 || a.Tool == "work" {
				return denial
			}
			return nil
		}
		server := f.server()
		server.Idempotent = []string{"crash"}
		v := viewOf(t, p, pool.ViewOptions{Permit: permit}, server)

		wantOutcome(t, begin(t, v, "work", args{"seconds": 1}), client.ErrNotSent, denial)
		wantOutcome(t, begin(t, v, "crash", nil), client.ErrUnknown, denial)
		wantAll(t, "asked", asked.take(), `s work {"seconds":1} 1`, "s crash {} 1", "s crash {} 2", "s crash {} 3")
		want(t, "runs of the denied call", f.count("tools/call work"), 0)
		want(t, "runs of the other", f.count("tools/call crash"), 2)
	})
}

func TestPermissionLapsesWithItsConnection(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		asked := 0
		permit := func(context.Context, pool.Attempt) error {
			if asked++; asked == 1 {
				f.kill()
			}
			return nil
		}
		wantText(t, viewOf(t, p, pool.ViewOptions{Permit: permit}, f.server()), "life", nil, "2")
		want(t, "asked", asked, 2)
	})
}

func TestPlacementIsStableAndHoldsNoSecret(t *testing.T) {
	var placements record[pool.Placement]
	connect := func(ctx context.Context, placement pool.Placement, config client.Config) (*client.Conn, error) {
		placements.add(placement)
		return client.Connect(ctx, config)
	}
	for _, replica := range []struct{ host, principal string }{{"a", "ci"}, {"b", "ci"}, {"a", "reader"}} {
		bubble(t, pool.Options{Connect: connect}, func(t *testing.T, p *pool.Pool, f *fake) {
			server := f.server()
			server.Env, server.CacheKey = []string{"HOSTNAME=" + replica.host, "TOKEN=t-93be01d7"}, "TOKEN=t-93be01d7"
			catalog(t, viewOf(t, p, pool.ViewOptions{Principal: replica.principal, Session: replica.host}, server))
			synctest.Wait()
		})
	}
	all := placements.take()
	want(t, "on another replica", all[1].Key, all[0].Key)
	want(t, "for another principal", all[2].Key == all[0].Key, false)
	want(t, "shows the secret", strings.Contains(fmt.Sprint(all), "93be01d7"), false)
}
