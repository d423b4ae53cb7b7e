//go:build unix

package process

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// minWatchdogLife keeps a shell that dies as it starts from being replaced in a tight loop.
const minWatchdogLife = 100 * time.Millisecond

//go:embed watchdog.sh
var watchdogScript string

var sharedWatchdog = watchdog{groups: map[int]struct{}{}}

// watchdog keeps a shell running for as long as there are groups. The shell reads a pipe that only this program
// holds, so it learns of our death however that comes. Being a shell, it needs no binary of ours and no hook in main.
type watchdog struct {
	mu     sync.Mutex       // guards the fields below, and orders writes to pipe
	users  int              // groups that run or are being started
	groups map[int]struct{} // what a new shell must be told
	pipe   *os.File         // to the current shell; nil when there is none
}

// acquire makes sure that a shell runs. It comes before the fork, so that only one write remains to do after it.
func (w *watchdog) acquire() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	// When a container's first process dies the kernel ends all the others, and such an image may have no shell.
	if w.pipe == nil && os.Getpid() != 1 {
		if err := w.startShell(); err != nil {
			return fmt.Errorf("cannot start the watchdog that ends servers after a crash; it needs /bin/sh: %w", err)
		}
	}
	w.users++
	return nil
}

func (w *watchdog) watch(group int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.groups[group] = struct{}{}
	w.tell('+', group)
}

// release undoes acquire and watch. The group is 0 if it never started.
func (w *watchdog) release(group int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.groups, group)
	w.tell('-', group)
	if w.users--; w.users == 0 {
		closeAll(w.pipe)
		w.pipe = nil
	}
}

// tell needs mu. A write fails only if the shell is dead, and its replacement is told everything.
func (w *watchdog) tell(change rune, group int) {
	_, _ = fmt.Fprintf(w.pipe, "%c %d\n", change, group)
}

// startShell needs mu.
func (w *watchdog) startShell() error {
	ours, theirs, err := openPipe(toChild)
	defer closeAll(theirs)
	if err != nil {
		closeAll(ours)
		return err
	}
	shell := &exec.Cmd{
		Path: "/bin/sh",
		// The script comes from the environment, to keep its text out of process listings.
		Args:        []string{"sh", "-c", `eval "$WATCHDOG"`, "mcp-server-watchdog"},
		Env:         []string{"WATCHDOG=" + watchdogScript, "PATH=/usr/bin:/bin:" + os.Getenv("PATH")},
		Dir:         "/",
		Stdin:       theirs,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // out of reach of whatever is sent to our terminal or group
	}
	if err := shell.Start(); err != nil {
		closeAll(ours)
		return err
	}
	w.pipe = ours
	for group := range w.groups {
		w.tell('+', group)
	}
	go w.replaceWhenDead(shell, ours)
	return nil
}

// replaceWhenDead lives as long as its shell, which exits once release has closed the pipe.
func (w *watchdog) replaceWhenDead(shell *exec.Cmd, pipe *os.File) {
	oldEnough := time.After(minWatchdogLife)
	if shell.Wait() != nil {
		<-oldEnough
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pipe == pipe {
		closeAll(pipe)
		w.pipe = nil
		_ = w.startShell() // on failure the next acquire tries again, and reports it
	}
}
