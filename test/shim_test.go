//go:build unix

package test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

func TestWindowsOpenedAtOnceShareADaemonAndAServer(t *testing.T) {
	w := laptop(t)
	var windows []*rig.Client
	for i := range 20 {
		cmd := wrapped(w)
		cmd.Env = append(cmd.Env, fmt.Sprint("TMUX_PANE=%", i), fmt.Sprint("SHLVL=", i))
		c, _ := w.Spawn(cmd)
		windows = append(windows, c)
	}
	for _, c := range windows {
		c.Initialize()
		wantEcho(w, c, "echo")
	}
	log, err := os.ReadFile(w.Path("state/daemon.log"))
	w.Must(err)
	if daemons, servers := strings.Count(string(log), "msg=started"), w.Count(testserver.Start, ""); daemons != 1 || servers != 1 {
		t.Fatalf("%d daemons and %d servers were started", daemons, servers)
	}
}

func TestEachFormOfTheShimPassesItsFolderAndEnvironment(t *testing.T) {
	w := laptop(t)
	w.Configure(oneServer(w))
	for _, account := range []string{"work", "private"} {
		for tool, forms := range map[string][]*exec.Cmd{"where": {wrapped(w), w.Holdfast("stdio", "s")}, "s__where": {w.Holdfast("stdio")}} {
			for _, cmd := range forms {
				cmd.Dir = filepath.Dir(w.Write(account+"/file", ""))
				cmd.Env = append(cmd.Env, "ACCOUNT="+account, "NOT_TEXT=\xff")
				c := window(w, cmd)
				w.WantText(c.Call(tool, rig.Object{"key": "ACCOUNT"}), cmd.Dir+" "+account)
			}
		}
	}
	status := w.Run("status")
	w.WantIn(status, "ACCOUNT", "ignoreEnv")
	if strings.Contains(status, "ACCOUNT=") {
		t.Fatalf("status shows a value:\n%s", status)
	}
}

func TestAShimCarriesItsClientThroughTheDaemonsDeath(t *testing.T) {
	for name, era := range rig.Eras {
		t.Run(name, func(t *testing.T) {
			w := laptop(t)
			c := window(w, wrapped(w), era)
			if name == "session" {
				c.Request("resources/subscribe", rig.Object{"uri": testserver.ResourceURI})
			} else {
				c.Listen(testserver.ResourceURI)
			}
			answer := c.Go("effect", rig.Object{"key": "pay", "ms": 600_000})
			w.Await(testserver.Effect, "pay")
			w.Must(syscall.Kill(statusOf(w).Gateway.PID, syscall.SIGKILL))

			w.WantOutcome(<-answer, "unknown")
			wantEcho(w, c, "echo")
			w.Eventually("the subscription to work again", func() bool {
				c.Call("touch", nil)
				return len(c.Received("notifications/resources/updated")) > 0
			})
			w.WantRuns("pay", 1)
		})
	}
}

func TestAShimGoesWithItsClientAndCancelsItsCalls(t *testing.T) {
	w := laptop(t)
	c, shim := w.Spawn(wrapped(w))
	c.Initialize()
	c.Go("effect", rig.Object{"key": "long", "ms": 600_000})
	w.Await(testserver.Effect, "long")
	c.CloseStdin()
	if code := shim.Wait(); code != 0 {
		t.Fatalf("the shim exited with %d", code)
	}
	w.Await(testserver.Cancelled, "long")
}

func TestTheDaemonHoldsNoPipeOfTheClientThatStartedIt(t *testing.T) {
	w := laptop(t)
	leaked, childEnd, err := os.Pipe()
	w.Must(err)
	defer leaked.Close()
	cmd := wrapped(w)
	cmd.ExtraFiles = []*os.File{childEnd}
	cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`)
	stdout, stderr, err := w.Finish(cmd) // fails if stdout or stderr is held open
	w.Must(errors.Join(err, childEnd.Close()))
	if strings.Count(stdout, "\n") != 1 || !strings.Contains(stdout, `"result"`) || stderr != "" {
		t.Fatalf("stdout: %q, stderr: %q", stdout, stderr)
	}
	w.Must(leaked.SetReadDeadline(time.Now().Add(testserver.Patience)))
	if _, err := io.ReadAll(leaked); err != nil {
		t.Fatalf("the leaked pipe is still open: %v", err)
	}
}

func TestAShimSaysWhyThereIsNoDaemonAndRecovers(t *testing.T) {
	w := laptop(t)
	c := window(w, wrapped(w))
	w.Run("stop")
	path := w.Configure("{\n\"mcpServers\": nope}")
	refused := c.Call("effect", rig.Object{"key": "pay"})
	w.WantOutcome(refused, "not_sent")
	w.WantIn(refused.Text(), path+":2")

	w.Configure("{}")
	wantEcho(w, c, "echo")
	w.WantRuns("pay", 0)
}

func TestAShimNamesAnUnknownServer(t *testing.T) {
	w := laptop(t)
	w.WantIn(w.Fail("stdio", "typo"), `"typo"`, "holdfast status")
}

func TestServeTakesOverFromABackgroundDaemon(t *testing.T) {
	w := laptop(t)
	c := window(w, wrapped(w))
	answer := c.Go("effect", rig.Object{"key": "pay", "ms": 1500})
	w.Await(testserver.Effect, "pay")
	g := w.Serve("--no-auth")

	w.WantText(<-answer, "done pay")
	wantEcho(w, c, "echo")
	if status := statusOf(w); status.Gateway.PID != g.Cmd.Process.Pid || status.state("wrapped") != "ready" {
		t.Fatalf("serve is process %d, and the status is %+v", g.Cmd.Process.Pid, status)
	}
	w.WantIn(w.Fail("serve", "--listen", rig.FreeAddress()), "another holdfast", g.Base, "holdfast stop")
}

func TestANewWindowBringsUpAnUpgradedDaemon(t *testing.T) {
	w := laptop(t)
	program, err := os.ReadFile(w.Binary())
	w.Must(err)
	installed := w.Path("holdfast")
	install := func() {
		// Another test's child would briefly inherit a file that this process wrote, and make it too busy to run.
		cmd := w.Program("sh", "-c", `cat >new && chmod +x new && mv new "$0"`, installed)
		cmd.Stdin = bytes.NewReader(program)
		w.Must(cmd.Run())
	}
	open := func() *rig.Client {
		return window(w, w.Program(slices.Concat([]string{installed, "stdio", "--"}, w.Command(testserver.Script{}))...))
	}

	install()
	old := open()
	wantEcho(w, old, "echo")
	before := statusOf(w).Gateway.PID
	install()
	wantEcho(w, open(), "echo")
	wantEcho(w, old, "echo")
	if statusOf(w).Gateway.PID == before {
		t.Fatal("the old daemon still runs")
	}
}

func TestAFoldersServersRunOnlyAsTheyWereTrusted(t *testing.T) {
	w := laptop(t)
	w.Write(".mcp.json", oneServer(w))
	c := window(w, w.Holdfast("stdio"))
	if tools := c.Tools(); len(tools) > 0 || statusOf(w).state("s") != "untrusted" {
		t.Fatalf("listed %v", tools)
	}
	w.WantIn(w.Fail("trust"), w.Command(testserver.Script{})[0], "--yes")
	w.WantIn(w.Run("doctor"), "untrusted", "holdfast trust")
	if w.Count(testserver.Start, "") > 0 {
		t.Fatal("an untrusted server started")
	}

	w.Run("trust", "--yes")
	wantEcho(w, c, "s__echo")
	w.Run("call", "s", "echo") // leaves a second process, with no client
	w.Run("trust", "--revoke")
	w.Eventually("the servers to stop", func() bool { return len(w.Living(testserver.Start)) == 0 })
	c.Call("s__effect", rig.Object{"key": "revoked"})

	w.Run("trust", "--yes")
	w.Write(".mcp.json", oneServer(w, rig.Object{"env": rig.Object{"CHANGED": "yes"}}))
	window(w, w.Holdfast("stdio")).Call("s__effect", rig.Object{"key": "changed"})
	w.WantRuns("revoked", 0)
	w.WantRuns("changed", 0)
}

func TestAnEditReachesOpenShims(t *testing.T) {
	w := laptop(t)
	c, own := window(w, w.Holdfast("stdio")), window(w, wrapped(w))
	wantEcho(w, own, "echo")
	c.Tools()
	w.Configure(rig.Object{"mcpServers": rig.Object{
		"added":   w.Server(testserver.Script{}),
		"wrapped": rig.Object{"excludeTools": []string{"effect"}},
	}})
	c.Await("notifications/tools/list_changed")
	wantEcho(w, c, "added__echo")
	w.Eventually("the wrapped server's tool to go", func() bool { return !slices.Contains(own.Tools(), "effect") })
	if starts := w.Count(testserver.Start, ""); starts != 2 {
		t.Fatalf("%d starts for two servers", starts)
	}
}

func TestAnUnsetTokenStopsOnlyAGatewayThatAsksForTokens(t *testing.T) {
	w := laptop(t)
	config := oneServer(w)
	config["principals"] = rig.Object{"ci": rig.Object{"token": "${UNSET_FOR_TESTS}"}}
	w.Configure(config)
	wantEcho(w, window(w, w.Holdfast("stdio", "s")), "echo")
	w.WantIn(w.Fail("serve", "--listen", rig.FreeAddress()), "UNSET_FOR_TESTS is not set")
	w.WantIn(w.Fail("token", "ci", "--allow", "s__echo"), "is a principal already")
}

func TestTheDaemonIsNoDescendantOfAShim(t *testing.T) {
	w := laptop(t)
	shim := wrapped(w)
	wantEcho(w, window(w, shim), "echo")
	parentOf := func(pid string) string {
		out, _ := w.Program("ps", "-o", "ppid=", "-p", pid).Output()
		return strings.TrimSpace(string(out))
	}
	daemon, starter := strconv.Itoa(statusOf(w).Gateway.PID), strconv.Itoa(shim.Process.Pid)
	w.Eventually("a client can end its shim's whole tree, and spare the daemon", func() bool {
		parent := parentOf(daemon)
		return parent != "" && parent != starter && parentOf(parent) != starter
	})
}
