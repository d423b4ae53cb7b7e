//go:build unix

package test

import (
	"strconv"
	"syscall"
	"testing"

	"github.com/holdfast-mcp/holdfast/internal/store/storetest"
	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

// homeAndGuest starts two replicas, and has one session use their server on the first and then on the second.
func homeAndGuest(w *rig.World) (home, guest *rig.Gateway, atGuest *rig.Client) {
	w.Helper()
	w.Configure(oneServer(w))
	nats := storetest.StartNATS(w.T, 1)
	start := func(n int) *rig.Gateway {
		address := rig.FreeAddress()
		cmd := w.Holdfast("serve", "--no-auth", "--listen", address, "--nats", nats.URL())
		cmd.Env = append(cmd.Env, "HOLDFAST_STATE_DIR="+w.Path("replica"+strconv.Itoa(n)))
		return w.Start(cmd, address)
	}
	home, guest = start(1), start(2)
	c := w.Connect(home.URL)
	wantEcho(w, c, "s__echo")
	atGuest = c.At(guest.URL)
	wantEcho(w, atGuest, "s__echo")
	if starts := w.Count(testserver.Start, ""); starts != 1 {
		w.Fatalf("the server started %d times", starts)
	}
	return home, guest, atGuest
}

func TestServerLeavesAFrozenReplica(t *testing.T) {
	w := rig.New(t)
	home, _, c := homeAndGuest(w)
	running := c.Go("s__effect", rig.Object{"key": "pay", "ms": 600_000})
	w.Await(testserver.Effect, "pay")

	home.Signal(syscall.SIGSTOP)
	w.WantOutcome(<-running, "unknown")
	wantEcho(w, c, "s__echo")
	home.Signal(syscall.SIGCONT)
	w.Eventually("the thawed replica stops its server", func() bool { return len(w.Living(testserver.Start)) == 1 })
	w.Eventually("it serves again", func() bool { return c.At(home.URL).Call("s__echo", rig.Object{"text": "back"}).Text() == "back" })
	w.WantRuns("pay", 1)
}

func TestStoppingReplicaFinishesForwardedCalls(t *testing.T) {
	w := rig.New(t)
	home, _, c := homeAndGuest(w)
	running := c.Go("s__effect", rig.Object{"key": "pay", "ms": 1000})
	w.Await(testserver.Effect, "pay")

	home.Signal(syscall.SIGTERM)
	w.Eventually("the server moves", func() bool {
		wantEcho(w, c, "s__echo")
		return w.Count(testserver.Start, "") == 2
	})
	w.WantText(<-running, "done pay")
	if status := home.Wait(); status != 0 {
		t.Fatalf("the replica ended with status %d", status)
	}
}

func TestRestartReachesTheServersReplica(t *testing.T) {
	w := rig.New(t)
	_, guest, c := homeAndGuest(w)
	w.Run("restart", "s", "--url", guest.URL)
	w.Eventually("the server is replaced", func() bool { return w.Count(testserver.Start, "") >= 2 })
	wantEcho(w, c, "s__echo")
}
