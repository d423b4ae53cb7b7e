//go:build unix

package process

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const patience = 30 * time.Second

// stubbornTree ignores EOF and SIGTERM, as does its child, whose id it prints.
const stubbornTree = `trap '' TERM HUP; sleep 120 & echo $!; exec sleep 120`

func shell(t *testing.T, script string) *Process {
	t.Helper()
	p, err := Start(Spec{Command: "sh", Args: []string{"-c", script}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.Close()
		await(t, p.Gone())
	})
	return p
}

func await(t *testing.T, c <-chan struct{}) {
	t.Helper()
	select {
	case <-c:
	case <-time.After(patience):
		t.Fatal("it never happened")
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never saw that %s", what)
		}
	}
}

func readLine(t *testing.T, r io.Reader) string {
	t.Helper()
	line, err := bufio.NewReader(r).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(line)
}

func readPID(t *testing.T, r io.Reader) int {
	t.Helper()
	pid, err := strconv.Atoi(readLine(t, r))
	if err != nil {
		t.Fatal(err)
	}
	return pid
}

// running asks ps, which shares no code with the package.
func running(t *testing.T, pid int) bool {
	t.Helper()
	state, err := exec.CommandContext(t.Context(), "ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	if errors.Is(err, exec.ErrNotFound) {
		t.Fatal(err)
	}
	return len(state) > 0 && !strings.Contains(string(state), "Z")
}

func TestStreamsAndExitStatus(t *testing.T) {
	t.Parallel()
	p := shell(t, `read -r line; echo "out $line"; echo err >&2; exit 3`)
	if p.ExitStatus() != "" {
		t.Error("a running process has an ending")
	}
	if n, err := p.TryWrite([]byte("hello\n")); n != 6 || err != nil {
		t.Fatalf("wrote %d bytes: %v", n, err)
	}
	await(t, p.Gone())
	if out, errs, status := readLine(t, p.Stdout), readLine(t, p.Stderr), p.ExitStatus(); out != "out hello" || errs != "err" || status != "exit status 3" {
		t.Errorf("got %q, %q and %q", out, errs, status)
	}
	if _, err := p.TryWrite([]byte("late")); !errors.Is(err, os.ErrClosed) {
		t.Errorf("a write after the end: %v", err)
	}
}

func TestStopTakesTheGentlestStepThatWorks(t *testing.T) {
	t.Parallel()
	for status, script := range map[string]string{
		"exit status 0":      `echo up; exec cat`,
		"signal: terminated": `echo up; exec sleep 120`,
		"signal: killed":     `trap '' TERM; echo up; exec sleep 120`,
	} {
		t.Run(status, func(t *testing.T) {
			t.Parallel()
			p := shell(t, script)
			readLine(t, p.Stdout)
			p.Stop()
			await(t, p.Gone())
			if p.ExitStatus() != status {
				t.Errorf("ended with %q", p.ExitStatus())
			}
		})
	}
}

func TestAStubbornTreeEnds(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*Process){
		"when stopped":           (*Process).Stop,
		"when its leader is hit": func(p *Process) { _ = syscall.Kill(p.PID(), syscall.SIGKILL) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := shell(t, stubbornTree)
			child := readPID(t, p.Stdout)
			if !running(t, child) || Memory(p.PID()) == 0 {
				t.Fatal("the tree is not running")
			}
			end(p)
			await(t, p.Gone())
			if running(t, child) || running(t, p.PID()) {
				t.Error("part of the tree outlived Gone")
			}
		})
	}
}

func TestUnreadCountsWhatWasLeftInThePipe(t *testing.T) {
	t.Parallel()
	p := shell(t, `read -r line; echo read; exec sleep 120`)
	if _, err := p.Stdin.WriteString("first\nsecond\n"); err != nil {
		t.Fatal(err)
	}
	readLine(t, p.Stdout)
	living, _ := p.Unread()
	_ = syscall.Kill(p.PID(), syscall.SIGKILL)
	await(t, p.Gone())
	if n, ok := p.Unread(); n != len("second\n") || !ok || living != n {
		t.Errorf("Unread = %d, %t, and %d while it lived", n, ok, living)
	}
}

func TestAFullPipeBlocksOnlyWriteAndOnlyUntilTheExit(t *testing.T) {
	t.Parallel()
	p := shell(t, `exec sleep 120`)
	p.GrowPipes()
	flood := make([]byte, 4<<20)
	written := 0
	for n := 1; n > 0; written += n {
		var err error
		if n, err = p.TryWrite(flood); err != nil {
			t.Fatal(err)
		}
	}
	time.AfterFunc(50*time.Millisecond, func() { _ = syscall.Kill(p.PID(), syscall.SIGKILL) })
	more, err := p.Stdin.Write(flood)
	if err == nil {
		t.Fatal("a write that nobody read succeeded")
	}
	await(t, p.Gone())
	if n, ok := p.Unread(); n != written+more || !ok {
		t.Errorf("Unread = %d, %t after writing %d bytes", n, ok, written+more)
	}
}
