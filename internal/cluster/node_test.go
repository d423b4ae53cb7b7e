package cluster

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/store/storetest"
	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/pool"
)

func TestRacingReplicasOfEitherEraStartOneServer(t *testing.T) {
	w := newWorld(t, testserver.Script{})
	var callers sync.WaitGroup
	for _, c := range []caller{
		w.replica().caller("old", pool.ViewOptions{Era: client.SessionEra}),
		w.replica().caller("new", pool.ViewOptions{Era: client.StatelessEra}),
		w.replica().caller("old too", pool.ViewOptions{Era: client.SessionEra}),
	} {
		callers.Go(func() { w.want(c.call("echo", `{"text":"hello"}`), "hello") })
	}
	callers.Wait()
	// The home may start it twice, once for each era, before it knows that there is only one.
	testserver.Eventually(t, "one process is left", func() bool { return len(w.Living(testserver.Start)) == 1 })
}

func TestWhatHoldsNoStateRunsOnEachReplica(t *testing.T) {
	w := newWorld(t, testserver.Script{})
	shared, remote := w.server, w.Serve(testserver.Script{Era: testserver.StatelessEra})
	shared.Share = pool.ShareAll
	for _, w.server = range []pool.Server{shared, {Name: serverName, URL: remote.URL}} {
		for _, r := range []*replica{w.replica(), w.replica()} {
			w.want(r.anyone().call("echo", `{"text":"hello"}`), "hello")
			for claim, err := range r.node.claims.All(t.Context()) {
				t.Errorf("want no claims, got %+v, %v", claim, err)
			}
		}
	}
	w.wantStarts(3)
}

func TestRemoteSessionIsOpenedOnce(t *testing.T) {
	w := newWorld(t, testserver.Script{})
	w.server = pool.Server{Name: serverName, URL: w.Serve(testserver.Script{}).URL}
	w.pair()
	if n := w.Count(testserver.Received, "initialize"); n != 1 {
		t.Fatalf("the server has %d sessions", n)
	}
}

func TestServerMovesWhenItsHomeIsCutOff(t *testing.T) {
	w := newWorld(t, testserver.Script{})
	home, guest := w.pair()
	running := guest.anyone().meanwhile("effect", `{"key":"cut","ms":600000}`)
	w.Await(testserver.Effect, "cut")

	home.cable.Set(storetest.Cut)
	testserver.Eventually(t, "NATS misses the home", func() bool {
		_, err := guest.store.Ask(t.Context(), home.store.Replica(), openTopic, nil)
		return errors.Is(err, store.ErrUndelivered)
	})
	w.want(guest.anyone().call("effect", `{"key":"next"}`), "done next")
	w.want(<-running, "unknown")
	w.WantRuns("cut", 1)
	w.WantRuns("next", 1)

	home.cable.Set(storetest.None)
	testserver.Eventually(t, "the old home stops its server", func() bool { return len(w.Living(testserver.Start)) == 1 })
	w.want(home.anyone().call("echo", `{"text":"back"}`), "back")
	w.wantStarts(2)
}

func TestCallsOfADeadGuestAreCancelled(t *testing.T) {
	w := newWorld(t, testserver.Script{})
	_, guest := w.pair()
	guest.anyone().start("effect", `{"key":"orphan","ms":600000}`)
	w.Await(testserver.Effect, "orphan")
	guest.cable.Set(storetest.Cut)
	w.Await(testserver.Cancelled, "orphan")
}

func TestDrainingHomeLosesNoCall(t *testing.T) {
	w := newWorld(t, testserver.Script{})
	home, guest := w.pair()
	running := guest.anyone().meanwhile("effect", `{"key":"running","ms":500}`)
	w.Await(testserver.Effect, "running")

	var stopping sync.WaitGroup
	stopping.Go(func() {
		ctx, cancel := context.WithTimeout(t.Context(), testserver.Patience)
		defer cancel()
		home.node.Drain(ctx)
		home.stopPool()
	})
	defer stopping.Wait()
	for c := guest.anyone(); w.Count(testserver.Start, "") < 2 && !t.Failed(); {
		w.want(c.call("echo", `{"text":"served"}`), "served")
	}
	w.want(<-running, "done running")
}

func TestHomesRefusalIsNotSent(t *testing.T) {
	broken := filepath.Join(t.TempDir(), "broken")
	w := newWorld(t, testserver.Script{FailWhile: broken})
	_, guest := w.pair()
	if err := os.WriteFile(broken, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	w.KillServers()
	w.want(guest.anyone().call("effect", `{"key":"pay"}`), "not_sent")
	w.WantRuns("pay", 0)
}

func TestNothingStartsWithoutTheStore(t *testing.T) {
	w := newWorld(t, testserver.Script{})
	r := w.replica()
	w.nats.Stop(0)
	w.want(r.anyone().call("effect", `{"key":"pay"}`), "not_sent")
	w.wantStarts(0)
}

func TestSweepClearsOnlyTheClaimsOfTheDead(t *testing.T) {
	w := newWorld(t, testserver.Script{})
	home, guest := w.pair()
	if err := guest.node.claims.Put(t.Context(), "abandoned", []byte("a dead replica"), 0); err != nil {
		t.Fatal(err)
	}
	guest.node.sweep(t.Context())
	var holders []string
	for claim, err := range guest.node.claims.All(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		holders = append(holders, string(claim.Value))
	}
	if len(holders) != 1 || holders[0] != home.store.Replica() {
		t.Fatalf("the claims left are those of %q", holders)
	}
}
