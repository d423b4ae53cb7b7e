//go:build unix

package test

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

func TestAServersLifeAtTheTerminal(t *testing.T) {
	w := laptop(t)
	w.WantIn(w.Run("status"), "No servers yet")
	w.Run(append([]string{"add", "s", "--env", "KEY=a=b", "--"}, w.Command(testserver.Script{})...)...)
	w.WantIn(w.Run("tools"), "SERVER", "echo")
	w.WantIn(w.Run("tools", "s", "--json"), `"server": "s"`, `"inputSchema"`)
	w.WantIn(w.Run("call", "s", "where", `{"key": "KEY"}`), w.Dir+" a=b")

	if status := statusOf(w); len(status.Servers) != 1 || strings.Contains(w.Run("status"), "differ") {
		t.Fatalf("one connection shows as %+v", status.Servers)
	}

	first := w.Living(testserver.Start)
	w.Run("restart", "s")
	w.Run("call", "s", "echo")
	if now := w.Living(testserver.Start); len(first) != 1 || len(now) != 1 || now[0] == first[0] {
		t.Fatalf("the server was %v, and after a restart is %v", first, now)
	}

	w.Run("disable", "s")
	w.Run("stop")
	if state := statusOf(w).state("s"); state != "disabled" || len(w.Living(testserver.Start)) > 0 {
		t.Fatalf("after a restart of the daemon, the server is %s", state)
	}
	w.Fail("call", "s", "effect", `{"key": "off"}`)
	w.WantRuns("off", 0)
	w.Run("enable", "s")
	w.Run("call", "s", "echo")

	w.Run("remove", "s")
	w.Eventually("the server to stop", func() bool { return len(w.Living(testserver.Start)) == 0 })
	for _, command := range []string{"tools", "logs", "restart", "enable", "disable", "remove"} {
		w.WantIn(w.Fail(command, "typo"), "typo")
	}
}

func TestCallsExitCodeTellsWhatHappened(t *testing.T) {
	w := laptop(t)
	w.Configure(rig.Object{"mcpServers": rig.Object{
		"s":      w.Server(testserver.Script{}),
		"broken": w.Server(testserver.Script{FailWhile: w.Write("locked", "")}),
	}})
	for _, c := range []struct {
		code int
		says string
		args []string
	}{
		{1, "missing", []string{"s", "missing"}},
		{2, "not JSON", []string{"s", "echo", "{text}"}},
		{2, "object", []string{"s", "echo", "[]"}},
		{2, "--help", []string{"s"}},
		{3, testserver.StartFailure, []string{"broken", "echo"}},
		{4, "may not have run", []string{"s", "effect", `{"key": "lost", "drop": true}`}},
	} {
		stdout, stderr := wantExit(w, c.code, w.Holdfast(append([]string{"call"}, c.args...)...))
		if w.WantIn(stderr, c.says); stdout != "" {
			t.Errorf("%v printed %q", c.args, stdout)
		}
	}
	w.WantRuns("lost", 1)
}

func TestCallShowsProgressAsksQuestionsAndKeepsTextText(t *testing.T) {
	w := laptop(t)
	w.Configure(oneServer(w))
	for range 2 {
		stdout, stderr := wantExit(w, 0, w.Holdfast("call", "s", "effect", `{"key": "once", "ms": 30, "steps": 3}`, "--key", "k"))
		if stdout != "done once\n" || stderr == "" {
			t.Fatalf("stdout: %q, stderr: %q", stdout, stderr)
		}
	}
	w.WantRuns("once", 1)

	for typed, answer := range map[string]string{"y\nreader\n": `"name":"reader"`, "n\n": "decline", "": "cancel"} {
		cmd := w.Holdfast("call", "s", "ask", `{"key": "Who is it?"}`)
		cmd.Stdin = strings.NewReader(typed)
		stdout, stderr := wantExit(w, 0, cmd)
		w.WantIn(stderr, "Who is it?")
		w.WantIn(stdout, answer)
	}

	const hostile = `{"text": "\u001b[2Jgone"}`
	w.Run("call", "s", "log", hostile)
	w.Eventually("the log message", func() bool { return strings.Contains(w.Run("logs", "s"), "gone") })
	if printed := w.Run("call", "s", "echo", hostile) + w.Run("logs", "s") + w.Run("status"); strings.Contains(printed, "\x1b") {
		t.Fatalf("printed an escape: %q", printed)
	}
	w.WantIn(w.Run("call", "s", "mirror", `{"n": 12345678901234567890}`, "--json"), "12345678901234567890")
}

func TestInterruptingCallCancelsIt(t *testing.T) {
	w := laptop(t)
	w.Configure(oneServer(w))
	call := w.Background(w.Holdfast("call", "s", "effect", `{"key": "long", "ms": 600000}`))
	w.Await(testserver.Effect, "long")
	call.Signal(os.Interrupt)
	if code := call.Wait(); code != 130 {
		t.Fatalf("exited with %d", code)
	}
	w.Await(testserver.Cancelled, "long")
}

func TestCommandsReachAServerThatAClientWraps(t *testing.T) {
	w := laptop(t)
	cmd := wrapped(w)
	cmd.Env = append(cmd.Env, "ACCOUNT=work")
	c, shim := w.Spawn(cmd)
	c.Initialize()
	wantEcho(w, c, "echo")
	w.WantIn(w.Run("call", "wrapped", "where", `{"key": "ACCOUNT"}`), " work")
	w.WantIn(w.Run("doctor"), "ok", "wrapped")
	w.WantIn(w.Run("__complete", "logs", ""), "wrapped\n")

	c.CloseStdin()
	shim.Wait()
	w.WantIn(w.Run("tools"), "wrapped")
	w.Run("disable", "wrapped")
	w.Run("stop")
	w.Run("enable", "wrapped")
	wantEcho(w, window(w, wrapped(w)), "echo")
}

func TestStatusKeepsTheCauseAfterAClientHasGivenUp(t *testing.T) {
	w := laptop(t)
	server := w.Command(testserver.Script{FailWhile: w.Write("locked", "")})
	c, shim := w.Spawn(w.Holdfast(append([]string{"stdio", "--name", "wrapped", "--"}, server...)...), rig.Stateless)
	w.WantOutcome(c.Call("echo", nil), "not_sent")
	c.CloseStdin()
	shim.Wait()
	w.Eventually("the client to have left", func() bool { return statusOf(w).state("wrapped") == "idle" })
	w.WantIn(w.Run("status"), testserver.StartFailure)
	w.WantIn(w.Run("logs", "wrapped"), testserver.StartFailure)

	w.Must(os.Remove(w.Path("locked")))
	w.Run("restart", "wrapped")
	w.Run("doctor")
}

func TestWatchingShowsACrashAndItsLog(t *testing.T) {
	w := laptop(t)
	w.Configure(oneServer(w))
	w.Run("call", "s", "echo")
	w.Background(w.Holdfast("status", "--watch"))
	w.Background(w.Holdfast("logs", "s", "--follow"))
	printed := func(text string) {
		w.Eventually(text, func() bool { return strings.Contains(w.Output(), text) })
	}
	printed("SERVER")
	w.KillServers()
	printed("s is restarting")
	w.Run("call", "s", "log", `{"text": "back again"}`)
	printed("back again")
}

func TestDoctorStartsEachServerAndNamesTheFix(t *testing.T) {
	w := laptop(t)
	locked := w.Path("locked")
	w.Configure(rig.Object{"mcpServers": rig.Object{
		"good":   w.Server(testserver.Script{}),
		"cached": w.Server(testserver.Script{FailWhile: locked}),
		"off":    w.Server(testserver.Script{}, rig.Object{"disabled": true}),
	}})
	w.Run("doctor")
	w.Run("stop")
	w.Write("locked", "")
	w.Run("add", "unset", "--env", "KEY=${NOT_SET_HERE}", "--", "true")
	w.Run("add", "missing", "--", "no-such-program")
	report, _ := wantExit(w, 1, w.Holdfast("doctor"))
	w.WantIn(report, "ok       good", "failed   cached", testserver.StartFailure, "NOT_SET_HERE", "no-such-program", "skipped  off", "fix:")

	path := w.Configure("{\n\n]")
	w.Eventually("status to show the broken config", func() bool { return strings.Contains(w.Run("status"), path+":3") })
	w.WantIn(w.Fail("doctor"), path+":3", "ok       good")
	w.Run("stop")
	w.WantIn(w.Fail("doctor"), path+":3")
}

func TestDoctorReportsWhatEscaped(t *testing.T) {
	w := laptop(t)
	// Job control puts the sleep in a group of its own, and the subshell's exit orphans it.
	escape := []string{"bash", "-c", `(set -m; sleep 600 <&- >&- 2>&- & echo $! >escaped); exec "$0" "$@"`}
	engine := w.Write("docker", `#!/bin/sh
[ "$1" = ps ] && exec printf '2026-01-02\tnewer\timage:latest\n2026-01-01\tolder\timage\n2026-01-01\tunrelated\tdatabase\n'
shift 2
exec "$@"`)
	w.Must(os.Chmod(engine, 0o700))
	w.Configure(rig.Object{"mcpServers": rig.Object{
		"leaky":     rig.Entry(append(escape, w.Command(testserver.Script{})...)),
		"contained": rig.Entry(append([]string{engine, "run", "image"}, w.Command(testserver.Script{})...)),
	}})
	report := w.Run("doctor")
	text, err := os.ReadFile(w.Path("escaped"))
	w.Must(err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	w.Must(err)
	t.Cleanup(func() { _ = syscall.Kill(pid, syscall.SIGKILL) })

	w.WantIn(report, "kill "+strconv.Itoa(pid), "docker stop older")
	if survivors := regexp.MustCompile(`(?m)^survivor`).FindAllString(report, -1); len(survivors) != 2 {
		t.Fatalf("want two survivors in:\n%s", report)
	}
}

func TestDecidingHeldCallsAtTheTerminal(t *testing.T) {
	w := laptop(t)
	w.Configure(oneServer(w, rig.Object{"approve": []string{"effect"}}))
	c := window(w, w.Holdfast("stdio", "s"))

	answer := c.Go("effect", rig.Object{"key": "pay"})
	ticket := awaitTicket(w)
	w.WantIn(w.Run("approvals"), ticket, "effect", `"key": "pay"`)
	w.WantIn(w.Run("approve", ticket, "--wait"), "done pay")
	w.WantText(<-answer, "done pay")
	w.Fail("approve", ticket)

	answer = c.Go("effect", rig.Object{"key": "refund"})
	w.Run("reject", awaitTicket(w), "--reason", "wrong account")
	w.WantIn((<-answer).Text(), "wrong account")
	w.WantRuns("pay", 1)
	w.WantRuns("refund", 0)
}

func TestAWatchOfTasksResumesFromItsCheckpoint(t *testing.T) {
	w := laptop(t)
	config := oneServer(w, rig.Object{"approve": []string{"effect"}})
	config["taskAfter"] = "1ms"
	w.Configure(config)
	c := window(w, w.Holdfast("stdio", "s"), rig.Tasked)
	start := func(tool string, ms int) string {
		id, _ := c.Call(tool, rig.Object{"key": tool, "ms": ms}).Get("result", "taskId").(string)
		w.WantIn(w.Run("tasks"), id, tool)
		return id
	}

	held, checkpoint := start("effect", 0), w.Path("watch.json")
	watch := w.Background(w.Holdfast("tasks", "watch", held, "--checkpoint", checkpoint))
	w.Eventually("the watch to begin", func() bool { return strings.Contains(w.Output(), held+" working") })
	watch.Kill()
	w.Run("approve", awaitTicket(w))
	w.WantIn(w.Run("tasks", "watch", "--checkpoint", checkpoint), held+" completed", "done effect")
	w.WantIn(w.Run("tasks", "show", held), "completed", "done effect")

	long := start("lookup", 600_000)
	w.WantIn(w.Fail("tasks", "watch", long, "--checkpoint", checkpoint), "something else")
	w.Await(testserver.Effect, "lookup")
	w.Run("tasks", "cancel", long)
	w.Await(testserver.Cancelled, "lookup")
	w.WantIn(w.Fail("tasks", "watch", long), "cancelled")
	w.WantIn(w.Fail("tasks", "show", "invented"), "no such task")
}

func TestToolsGivesAPersonOnlyTheCause(t *testing.T) {
	w := laptop(t)
	w.Run("add", "s", "--", "no-such-program")
	if said := w.Fail("tools", "s"); !strings.HasPrefix(said, `holdfast: server "s" could not start`) || strings.Contains(said, "tell the user") {
		t.Fatalf("tools said: %s", said)
	}
}

func TestAddRefusesAFlagThatWouldDoNothing(t *testing.T) {
	w := laptop(t)
	w.WantIn(w.Fail("add", "s", "--header", "X-Key: k", "--", "true"), "--header is for a URL")
	w.WantIn(w.Fail("add", "s", "https://tracker.example/mcp", "--env", "KEY=k"), "a URL takes --header")
}
