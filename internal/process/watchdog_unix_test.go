//go:build unix

package process

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// TestMain lets the test binary play a program that starts servers and is then killed.
func TestMain(m *testing.M) {
	if os.Getenv("PROCESS_TEST_HOST") == "" {
		os.Exit(m.Run())
	}
	for scripts := bufio.NewScanner(os.Stdin); scripts.Scan(); {
		p, err := Start(Spec{Command: "sh", Args: []string{"-c", scripts.Text()}})
		if err != nil {
			panic(err)
		}
		line, _ := bufio.NewReader(p.Stdout).ReadString('\n')
		fmt.Print(p.PID(), " ", line)
	}
}

type host struct {
	*exec.Cmd
	scripts io.Writer
	started io.Reader
}

func startHost(t *testing.T) host {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), "PROCESS_TEST_HOST=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	scripts, _ := cmd.StdinPipe()
	started, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	return host{cmd, scripts, started}
}

// run starts a script that prints a process id, and returns the leader's id and that one.
func (h host) run(t *testing.T, script string) []int {
	t.Helper()
	fmt.Fprintln(h.scripts, script)
	pids := make([]int, 2)
	if _, err := fmt.Sscan(readLine(t, h.started), &pids[0], &pids[1]); err != nil {
		t.Fatal(err)
	}
	return pids
}

// watchdog returns the id of the host's watchdog, or 0.
func (h host) watchdog(t *testing.T) int {
	t.Helper()
	listing, err := exec.CommandContext(t.Context(), "ps", "-A", "-ww", "-o", "pid=", "-o", "ppid=", "-o", "args=").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		if f := strings.Fields(line); f[1] == strconv.Itoa(h.Process.Pid) && strings.Contains(line, "mcp-server-watchdog") {
			pid, _ := strconv.Atoi(f[0])
			return pid
		}
	}
	return 0
}

// killAndWantGone sends kill -9 to the host's whole group, as a client that gives up on it does.
func (h host) killAndWantGone(t *testing.T, pids ...int) {
	t.Helper()
	_ = syscall.Kill(-h.Process.Pid, syscall.SIGKILL)
	for _, pid := range pids {
		eventually(t, fmt.Sprint("process ", pid, " ended"), func() bool { return !running(t, pid) })
	}
}

func TestNothingOutlivesAKilledHost(t *testing.T) {
	t.Parallel()
	h := startHost(t)
	first := h.run(t, stubbornTree)
	brief := h.run(t, `echo $$; exec sleep 120`)
	second := h.run(t, stubbornTree)
	_ = syscall.Kill(brief[0], syscall.SIGKILL) // the watchdog must forget this one and no other
	eventually(t, "the brief server ended", func() bool { return !running(t, brief[0]) })
	h.killAndWantGone(t, first[0], first[1], second[0], second[1], h.watchdog(t))
}

func TestAKilledHostsServerMayFinishFirst(t *testing.T) {
	t.Parallel()
	h, saved := startHost(t), filepath.Join(t.TempDir(), "saved")
	h.killAndWantGone(t, h.run(t, `echo $$; cat; sleep 0.1; : >`+saved)...)
	if _, err := os.Stat(saved); err != nil {
		t.Errorf("the server got no time after the end of stdin: %v", err)
	}
}

func TestADeadWatchdogIsReplaced(t *testing.T) {
	t.Parallel()
	h := startHost(t)
	before := h.run(t, stubbornTree)
	old := h.watchdog(t)
	if old == 0 {
		t.Fatal("there is no watchdog")
	}
	_ = syscall.Kill(old, syscall.SIGKILL)
	eventually(t, "there is a new watchdog", func() bool { now := h.watchdog(t); return now != 0 && now != old })
	after := h.run(t, stubbornTree)
	h.killAndWantGone(t, append(before, after...)...)
}

func TestTheWatchdogLeavesWithTheLastServer(t *testing.T) {
	t.Parallel()
	h := startHost(t)
	h.run(t, `echo $$`)
	eventually(t, "the watchdog left", func() bool { return h.watchdog(t) == 0 })
}
