package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/holdfast-mcp/holdfast/internal/statedir"
	"github.com/holdfast-mcp/holdfast/internal/wait"
)

// The hidden commands that run a daemon in the background, and that [Orphan] one.
const (
	Command       = "daemon"
	OrphanCommand = "orphan-daemon"
)

const (
	// launchTimeout leaves a stopping daemon the time to drain its calls first.
	launchTimeout = time.Minute
	pollInterval  = 5 * time.Millisecond
	maxStderrFile = 1 << 20
)

// Connect dials the daemon that owns dir, and starts one if none does.
func Connect(ctx context.Context, dir statedir.Dir) (net.Conn, error) {
	if conn, err := dir.Dial(ctx); err == nil {
		return conn, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, launchTimeout,
		fmt.Errorf("no daemon answered within %s; see %s", launchTimeout, dir.Path(logFile)))
	defer cancel()

	turn, err := takeTurn(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer turn.Close()

	var exited <-chan error // nil until this process has started a daemon
	for {
		if conn, err := dir.Dial(ctx); err == nil {
			return conn, nil
		}
		if exited == nil && !owned(dir) {
			if exited, err = launch(dir); err != nil {
				return nil, fmt.Errorf("starting the daemon: %w", err)
			}
		}
		select {
		case err := <-exited:
			if exited = nil; err != nil {
				return nil, err
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
}

// takeTurn waits for the right to put a daemon on the folder. Whoever has it
// keeps it until that daemon listens, so twenty shims start one daemon, and none
// slips in while `serve` takes over.
func takeTurn(ctx context.Context, dir statedir.Dir) (io.Closer, error) {
	turn := flock.New(dir.Path("launch.lock"))
	if _, err := turn.TryLockContext(ctx, pollInterval); err != nil {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, fmt.Errorf("locking the state folder: %w", err)
	}
	return turn, nil
}

// owned reports whether a daemon still holds the folder. The caller has the turn.
func owned(dir statedir.Dir) bool {
	lock, err := dir.Lock()
	if err != nil {
		return errors.Is(err, statedir.ErrLocked)
	}
	_ = lock.Close()
	return false
}

// launch starts a daemon that holds neither this process's pipes nor its folder.
// The channel tells why it did not start, or nil once it has.
func launch(dir statedir.Dir) (<-chan error, error) {
	program, err := installedPath()
	if err != nil {
		return nil, err
	}
	stderr, start, err := openStderr(dir)
	if err != nil {
		return nil, err
	}
	defer stderr.Close()

	process, err := startDetached(func() *exec.Cmd {
		cmd := exec.Command(program, OrphanCommand) //nolint:noctx // it is meant to outlive this process
		cmd.Dir, cmd.Stderr = string(dir), stderr
		if os.Getenv("HOLDFAST_STATE_DIR") != "" { // it may be relative to this process's folder
			cmd.Env = append(os.Environ(), "HOLDFAST_STATE_DIR="+string(dir))
		}
		return cmd
	})
	if err != nil {
		return nil, err
	}
	exited := make(chan error, 1)
	go func() {
		state, _ := process.Wait()
		if state != nil && state.Success() {
			exited <- nil
			return
		}
		said, _ := os.ReadFile(stderr.Name())
		cause := strings.TrimSpace(strings.TrimPrefix(string(said[min(start, int64(len(said))):]), "holdfast:"))
		if cause == "" {
			cause = state.String()
		}
		exited <- fmt.Errorf("the daemon did not start: %s", cause)
	}()
	return exited, nil
}

// Orphan starts a daemon, and returns once that listens. When this process then exits the daemon is no
// shim's descendant, so a client that ends its server's whole tree does not end the other clients' calls.
func Orphan(ctx context.Context, dir statedir.Dir) error {
	program, err := installedPath()
	if err != nil {
		return err
	}
	cmd := exec.Command(program, Command) //nolint:noctx // it is meant to outlive this process
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := wait.Background(func() { _ = cmd.Wait() })
	for {
		if conn, err := dir.Dial(ctx); err == nil {
			return conn.Close()
		}
		select {
		case <-exited:
			return ErrNotStarted
		case <-time.After(pollInterval):
		}
	}
}

// ErrNotStarted is [Orphan]'s error for a daemon that has exited, after saying why itself.
var ErrNotStarted = errors.New("the daemon did not start")

// openStderr opens the file that gets a daemon's last words, and returns where the next will begin.
func openStderr(dir statedir.Dir) (file *os.File, start int64, err error) {
	path, flags := dir.Path("daemon.stderr"), os.O_WRONLY|os.O_CREATE|os.O_APPEND
	if info, err := os.Stat(path); err == nil {
		start = info.Size()
	}
	if start > maxStderrFile {
		start, flags = 0, flags|os.O_TRUNC
	}
	file, err = os.OpenFile(path, flags, 0o600)
	return file, start, err
}
