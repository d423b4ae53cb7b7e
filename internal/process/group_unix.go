//go:build unix

package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// group is a process group, named after its leader.
type group struct {
	id     int
	leader *exec.Cmd
}

func startGroup(spec Spec, child streams) (*group, error) {
	cmd := &exec.Cmd{
		Path: spec.Command, Args: append([]string{spec.Command}, spec.Args...), Dir: spec.Dir, Env: spec.Env,
		Stdin: child.stdin, Stdout: child.stdout, Stderr: child.stderr,
		// A session, not just a group: a server that opens the terminal gets an error, where it would be suspended.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := sharedWatchdog.acquire(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		sharedWatchdog.release(0)
		return nil, explainStart(spec.Command, err)
	}
	sharedWatchdog.watch(cmd.Process.Pid)
	return &group{id: cmd.Process.Pid, leader: cmd}, nil
}

func explainStart(path string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist): // the file itself was there a moment ago
		return fmt.Errorf("cannot start %s: its interpreter is missing; install the program that its first line names: %w", path, err)
	case errors.Is(err, unix.ENOEXEC):
		return fmt.Errorf("cannot start %s: it is neither a program for this machine nor a script that begins with #!: %w", path, err)
	}
	return fmt.Errorf("cannot start %s: %w", path, err)
}

func (g *group) waitForLeader() (status string) {
	if err := g.leader.Wait(); err != nil {
		return err.Error()
	}
	return g.leader.ProcessState.String()
}

func (g *group) terminate() { g.signal(unix.SIGTERM) }

func (g *group) kill() { g.signal(unix.SIGKILL) }

func (g *group) release() { sharedWatchdog.release(g.id) }

// empty reports whether only zombies remain, if anything. The leader must have been waited for.
func (g *group) empty() bool {
	g.reapAdopted()
	if !g.exists() {
		return true
	}
	if hasLivingMember(g.id) {
		return false
	}
	// A member that forked and exited during the search may have hidden its child from it.
	g.kill()
	return !hasLivingMember(g.id)
}

// reapAdopted collects the orphans that became our children, as they do when this program is a container's first.
func (g *group) reapAdopted() {
	for {
		if pid, _ := unix.Wait4(-g.id, nil, unix.WNOHANG, nil); pid <= 0 {
			return
		}
	}
}

// exists reports whether the id still names our group. The system reuses no id while its group has a member, so a
// process that has the id after our leader was reaped shows that the group has ended and the id is another's.
func (g *group) exists() bool {
	if errors.Is(unix.Kill(-g.id, 0), unix.ESRCH) {
		return false
	}
	reaped := errors.Is(g.leader.Process.Signal(unix.Signal(0)), os.ErrProcessDone)
	return !reaped || errors.Is(unix.Kill(g.id, 0), unix.ESRCH)
}

func (g *group) signal(s unix.Signal) {
	if g.exists() {
		_ = unix.Kill(-g.id, s) // whether it worked shows in empty
	}
}
