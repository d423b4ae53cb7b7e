package main

import (
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
	"uuid"
)

var laptop = []part{shimAndDaemon, sharing}

// desktop is a home whose daemon the first shim starts.
func (l *lab) desktop() *home {
	h := l.home(nil)
	l.cleanup(func() { _, _ = h.holdfast("stop") })
	return h
}

func (h *home) daemon() pid {
	var status struct {
		Gateway struct {
			PID pid `json:"pid"`
		} `json:"gateway"`
	}
	check(json.Unmarshal(must(h.holdfast("status", "--json")), &status))
	return status.Gateway.PID
}

// attach does what a client does with a server when it opens: it starts it, shakes hands and lists its tools.
func (h *home) attach(cmd *exec.Cmd) (*caller, process) {
	c, p := h.spawn(cmd)
	check(listing(1)(c)())
	return c, p
}

func (h *home) shim(server ...string) *exec.Cmd {
	return h.command(append([]string{h.lab.holdfast, "stdio", "--"}, server...)...)
}

func shimAndDaemon(l *lab) {
	h := l.desktop()
	slow := []string{l.echo, "-delay", l.sized("10s", "100ms")}

	// The first start fills the cache. After the stop, the slow server is not running.
	_, first := h.attach(h.shim(slow...))
	first.kill()
	must(h.holdfast("stop"))
	c, shim := h.attach(h.shim(l.echo))
	check(echoing(small)(c)())

	daemon := h.daemon()
	l.sleep(l.duration / 5)
	cpuBefore := daemon.cpuSeconds()
	l.sleep(l.duration)
	// The goal allows one tick of the kernel's clock in ten seconds.
	l.print(row{name: "idle daemon, CPU", unit: percent, figure: (daemon.cpuSeconds() - cpuBefore) / l.duration.Seconds(), goal: atMost(0.15)})
	l.print(row{name: "idle daemon, resident memory", unit: mebibytes, figure: daemon.residentBytes(), goal: atMost(50)})
	l.print(row{name: "a shim's private memory", unit: mebibytes, figure: shim.pid.privateBytes(), goal: atMost(8)})

	starts := make([]time.Duration, l.sized(21, 1))
	for i := range starts {
		start := time.Now()
		_, shim := h.attach(h.shim(slow...))
		starts[i] = time.Since(start)
		shim.kill()
	}
	l.print(row{name: "shim start to tools/list of a 10 s server", unit: milliseconds, figure: median(starts).Seconds(), goal: atMost(30)})
}

func sharing(l *lab) {
	h, clients := l.desktop(), l.sized(10, 2)
	servers := l.sized(npmServers, echoServers)(h)
	openWindows := func(command func(...string) *exec.Cmd) (started []pid) {
		for window := range clients {
			for _, server := range servers {
				cmd := command(server.line...)
				cmd.Env = append(cmd.Env, windowVariables(window)...)
				c, p := h.attach(cmd)
				// Without a call, a shared server need not be running.
				must(c.ask(c.toolCall(server.tool, server.arguments, ""), server.want))
				started = append(started, p.pid.family()...)
			}
		}
		l.sleep(l.duration / 5)
		return started
	}

	var alone float64
	l.apart(func(*lab) { alone = sum(openWindows(h.command), pid.proportionalBytes) })
	shims := openWindows(h.shim)
	shared := sum(append(shims, h.daemon().family()...), pid.proportionalBytes)
	l.print(row{
		name: fmt.Sprintf("%d clients of %d servers, memory", clients, len(servers)),
		unit: mebibytes, figure: shared, baseline: alone, goal: atMost(0.2),
	})
}

// A stdioServer is a command line, and a call that shows it working.
type stdioServer struct {
	line                  []string
	tool, arguments, want string
}

// npmServers are those of test/package.json, which it installs if they are missing.
func npmServers(h *home) []stdioServer {
	root := must(exec.CommandContext(h.lab.ctx, "go", "list", "-m", "-f", "{{.Dir}}", module).Output())
	dir := filepath.Join(strings.TrimSpace(string(root)), "test")
	// They start by npx, as in clients' configs, but from the installed packages.
	npx := func(program string, args ...string) []string {
		return append([]string{"npx", "--offline", "--prefix", dir, program}, args...)
	}
	if _, err := os.Stat(filepath.Join(dir, "node_modules", "@modelcontextprotocol", "server-memory")); err != nil {
		if out, err := exec.CommandContext(h.lab.ctx, "npm", "ci", "--prefix", dir).CombinedOutput(); err != nil {
			check(fmt.Errorf("this row needs Node.js, and npm ci failed in %s: %w\n%s", dir, err, out))
		}
	}
	return []stdioServer{
		{npx("mcp-server-everything"), "echo", `{"message":"hello"}`, "hello"},
		{npx("mcp-server-filesystem", h.dir), "list_allowed_directories", `{}`, "Allowed"},
		{npx("mcp-server-memory"), "read_graph", `{}`, "entities"},
	}
}

// echoServers stand in for those in a quick run.
func echoServers(h *home) []stdioServer {
	return []stdioServer{{[]string{h.lab.echo}, "echo", `{"text":"hello"}`, "hello"}}
}

// windowVariables are what a terminal, a multiplexer and an agent add, and differ in each window.
func windowVariables(window int) []string {
	return strings.Fields(fmt.Sprintf(`SHLVL=%[1]d OLDPWD=/tmp/%[1]d WINDOWID=7340%[1]d GPG_TTY=/dev/pts/%[1]d
		TERM_SESSION_ID=w%[1]dt0p0:%[2]s ITERM_SESSION_ID=w%[1]dt0p0:%[2]s STARSHIP_SESSION_KEY=4417%[1]d
		TMUX=/tmp/tmux-1000/default,812,%[1]d TMUX_PANE=%%%[1]d VSCODE_GIT_IPC_HANDLE=/tmp/vscode-git-%[1]d.sock
		CLAUDE_CODE_SSE_PORT=5100%[1]d CLAUDE_CODE_SESSION_ID=%[2]s CODEX_THREAD_ID=%[2]s`, window, uuid.New()))
}
