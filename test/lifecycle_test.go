package test

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

// endless is a time, in milliseconds, that no test waits out.
const endless = 600_000

// wantServing checks that a test server answers the client, under its own names.
func wantServing(w *rig.World, c *rig.Client) {
	w.Helper()
	w.WantText(c.Call("echo", rig.Object{"text": "hello"}), "hello")
}

func wantNothingLeft(w *rig.World) {
	w.Helper()
	w.Eventually("every process has ended", func() bool { return len(w.Living(testserver.Start, testserver.Child)) == 0 })
}

func TestManyClientsShareOneProcess(t *testing.T) {
	w := rig.New(t)
	g := w.Front(testserver.Script{})
	for range 10 {
		wantServing(w, w.Connect(g.URL))
		wantServing(w, w.Connect(g.URL, rig.Stateless))
	}
	// The first stateless client costs one more process, which ends once it has shown that it speaks no other era.
	w.Eventually("one process serves them all", func() bool { return len(w.Living(testserver.Start)) == 1 })
	if starts, handshakes := w.Count(testserver.Start, ""), w.Count(testserver.Received, "initialize"); starts > 2 || handshakes > starts {
		t.Errorf("20 clients caused %d starts and %d handshakes", starts, handshakes)
	}
}

func TestNothingOutlivesAKilledGateway(t *testing.T) {
	w := rig.New(t)
	// A wrapper that stays, as npx and uvx do, around a server that ignores EOF and SIGTERM, as does its child.
	wrapped := append([]string{"sh", "-c", `"$@"; true`, "wrapper"}, w.Command(testserver.Script{Stubborn: true})...)
	g := w.OpenOne(rig.Entry(wrapped))
	wantServing(w, w.Connect(g.URL))
	w.Await(testserver.Child, "")
	g.Kill()
	wantNothingLeft(w)
	if w.Count(testserver.EOF, "") != 1 {
		t.Error("the server was killed before it could see the end of stdin")
	}
}

func TestAnIdleServerStopsAndComesBack(t *testing.T) {
	w := rig.New(t)
	c := w.Connect(w.OpenOne(w.Server(testserver.Script{}, rig.Object{"idleStop": "200ms"})).URL)
	wantServing(w, c)
	w.Await(testserver.EOF, "")
	wantNothingLeft(w)
	wantServing(w, c)
}

func TestAReplacementNeverRunsBesideTheOldTree(t *testing.T) {
	w := rig.New(t)
	c := w.Connect(w.Front(testserver.Script{Stubborn: true}).URL)
	wantServing(w, c)
	w.Await(testserver.Child, "")
	orphan := w.Living(testserver.Child)[0]
	w.KillServers()
	wantServing(w, c)
	if children := w.Living(testserver.Child); len(children) > 0 && children[0] == orphan {
		t.Error("the old server's child still runs")
	}
}

func TestTheCallAfterADeathWorks(t *testing.T) {
	for name, end := range map[string]func(*rig.World, *rig.Client){
		"kill -9":       func(w *rig.World, _ *rig.Client) { w.KillServers() },
		"exit status 0": func(_ *rig.World, c *rig.Client) { c.Call("exit", rig.Object{"status": 0}) },
		"exit status 1": func(_ *rig.World, c *rig.Client) { c.Call("exit", rig.Object{"status": 1}) },
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.New(t)
			c := w.Connect(w.Front(testserver.Script{}).URL)
			for range 5 { // more deaths than the ladder has steps
				wantServing(w, c)
				before := w.Count(testserver.Start, "")
				end(w, c)
				w.Eventually("the server died", func() bool {
					return len(w.Living(testserver.Start)) == 0 || w.Count(testserver.Start, "") > before
				})
			}
		})
	}
}

func TestAFailedStartIsQuotedEverywhere(t *testing.T) {
	w := rig.New(t)
	c := w.Connect(w.OpenOne(w.Server(testserver.Script{FailWhile: w.Path("broken")})).URL)
	wantServing(w, c)
	broken := w.Write("broken", "")
	w.KillServers()

	m := c.Call("effect", rig.Object{"key": "pay"})
	w.WantOutcome(m, "not_sent")
	w.WantIn(m.Text(), testserver.StartFailure, "exit status 1")
	w.WantIn(w.Run("status", "--json"), testserver.StartFailure)
	diagnosis, _, _ := w.Finish(w.Holdfast("doctor"))
	w.WantIn(diagnosis, testserver.StartFailure)

	w.Must(os.Remove(broken))
	w.Run("restart", "s")
	wantServing(w, c)
	w.WantRuns("pay", 0)
}

func TestAServerIsFoundFromADesktopAppsBarePath(t *testing.T) {
	w := rig.New(t)
	argv := w.Command(testserver.Script{})
	w.Must(os.MkdirAll(w.Path(".local/bin"), 0o700))
	w.Must(os.Symlink(argv[0], w.Path(".local/bin/notes-server")))
	w.Env = append(w.Env, "PATH=/usr/bin:/bin")
	servers := rig.Object{
		"bare":   rig.Object{"command": "notes-server", "args": argv[1:]},
		"tilde":  rig.Object{"command": "~/.local/bin/notes-server", "args": argv[1:]},
		"joined": rig.Object{"command": "notes-server " + strings.Join(argv[1:], " ")},
	}
	g := w.Open(rig.Object{"mcpServers": servers})
	for name := range servers {
		wantServing(w, w.Connect(g.URL+"/"+name))
	}
}

func TestShutdownFinishesCallsAndLeavesNothing(t *testing.T) {
	w := rig.New(t)
	g := w.OpenOne(w.Server(testserver.Script{Stubborn: true}))
	c := w.Connect(g.URL)
	c.Listen() // an open stream must not hold the shutdown up
	answer := c.Go("effect", rig.Object{"key": "last", "ms": 2000})
	w.Await(testserver.Effect, "last")
	w.Await(testserver.Child, "")

	start := time.Now()
	g.Signal(syscall.SIGTERM)
	w.Eventually("it is no longer ready", func() bool { return g.Status("/readyz") != http.StatusOK })
	if late := c.Call("effect", rig.Object{"key": "late"}); late.Err == nil && late.Status != http.StatusServiceUnavailable && late.Outcome() != "not_sent" {
		t.Errorf("a call during the shutdown got %v", late)
	}
	w.WantText(<-answer, "done last")
	if code, took := g.Wait(), time.Since(start); code != 0 || took >= 30*time.Second {
		t.Errorf("it exited with %d after %v, where the default drain is 30s", code, took)
	}
	if left := w.Living(testserver.Start, testserver.Child); len(left) > 0 {
		t.Errorf("left running: %v", left)
	}
	w.WantRuns("late", 0)
}

func TestShutdownAnswersWhatItCannotFinish(t *testing.T) {
	for name, era := range rig.Eras {
		t.Run(name, func(t *testing.T) {
			w := rig.New(t)
			g := w.Open(rig.Object{"drainTimeout": "200ms", "mcpServers": rig.Object{"s": w.Server(testserver.Script{})}})
			answer := w.Connect(g.URL+"/s", era).Go("effect", rig.Object{"key": "long", "ms": endless})
			w.Await(testserver.Effect, "long")
			g.Signal(syscall.SIGINT)
			w.WantOutcome(<-answer, "unknown")
			if code := g.Wait(); code != 0 {
				t.Errorf("it exited with %d", code)
			}
			w.WantRuns("long", 1)
		})
	}
}
