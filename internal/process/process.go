package process

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wait"
)

// The waits between the steps of a stop. Together they stay well under the four seconds that a stop may take.
const (
	eofGrace       = 1500 * time.Millisecond
	orphanGrace    = 250 * time.Millisecond // in place of eofGrace once the leader has died: its replacement is waiting
	terminateGrace = 1500 * time.Millisecond
	killInterval   = time.Second
	maxPollDelay   = 10 * time.Millisecond
)

// Spec says what to run.
type Spec struct {
	Command string // a path, relative to Dir, or a name to look up in Env's PATH
	Args    []string
	Dir     string   // empty: this program's working folder
	Env     []string // the whole environment; nil: this program's
}

// Process is a running command and everything that it starts. Call [Process.Close] when done with it.
type Process struct {
	// Stdin is closed by a stop and by the leader's exit, either of which interrupts a blocked write.
	Stdin  *os.File
	Stdout *os.File
	Stderr *os.File

	group *group
	input *input

	stopOnce sync.Once
	stopping chan struct{}
	exited   chan struct{}
	gone     chan struct{}

	status string // written before exited closes

	growth growth
}

// Start runs a command as the leader of a new process group, or on Windows in a new job.
func Start(spec Spec) (*Process, error) {
	spec, err := resolve(spec)
	if err != nil {
		return nil, err
	}
	ours, theirs, err := openPipes()
	if err != nil {
		return nil, fmt.Errorf("cannot open pipes for %s: %w", spec.Command, err)
	}
	group, err := startGroup(spec, theirs)
	closeAll(theirs.stdout, theirs.stderr)
	if err != nil {
		closeAll(theirs.stdin, ours.stdin, ours.stdout, ours.stderr)
		return nil, err
	}
	p := &Process{
		Stdin: ours.stdin, Stdout: ours.stdout, Stderr: ours.stderr,
		group:    group,
		input:    newInput(ours.stdin, theirs.stdin),
		stopping: make(chan struct{}),
		exited:   make(chan struct{}),
		gone:     make(chan struct{}),
	}
	go p.awaitLeader()
	go p.supervise()
	return p, nil
}

// PID is the leader's process id.
func (p *Process) PID() int { return p.group.id }

// Exited is closed once the leader has exited. Others in its group may still run.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Gone is closed once every process in the group is dead.
func (p *Process) Gone() <-chan struct{} { return p.gone }

// ExitStatus says how the leader ended, such as "exit status 3" or "signal: killed". It is empty until then.
func (p *Process) ExitStatus() string {
	if !wait.IsClosed(p.exited) {
		return ""
	}
	return p.status
}

// TryWrite writes as much of data to stdin as fits at once, which may be nothing. It never blocks.
// The caller must not let it overlap a write to [Process.Stdin].
func (p *Process) TryWrite(data []byte) (int, error) { return p.input.tryWrite(data) }

// Unread is how many of the last bytes written to stdin no process has read. After [Process.Gone], and only then, none
// ever will. It is not ok on Windows, where it cannot be known.
func (p *Process) Unread() (n int, ok bool) { return p.input.unread() }

// GrowPipes enlarges stdin and stdout, where the system allows it, for a server that carries large messages.
// Only the first call does anything.
func (p *Process) GrowPipes() { p.growth.grow(p.Stdin, p.Stdout) }

// Stop begins to end the group and returns at once. It closes stdin, then sends SIGTERM, then SIGKILL, all within four
// seconds. The leader's exit does the same to the rest of its group.
func (p *Process) Stop() { p.stopOnce.Do(func() { close(p.stopping) }) }

// Close stops the group and closes Stdout and Stderr, which interrupts their readers. It does not wait for [Process.Gone].
func (p *Process) Close() {
	p.Stop()
	closeAll(p.Stdout, p.Stderr)
	p.growth.release()
}

func (p *Process) awaitLeader() {
	p.status = p.group.waitForLeader()
	close(p.exited)
}

// supervise is the only goroutine that signals the group, so nothing is signalled after it has been seen empty.
func (p *Process) supervise() {
	grace := eofGrace
	select {
	case <-p.stopping:
	case <-p.exited:
		grace = orphanGrace
	}
	closeAll(p.Stdin)
	p.endGroup(grace)
	p.group.release()
	p.input.reclaim()
	close(p.gone)
}

func (p *Process) endGroup(grace time.Duration) {
	if p.emptiesWithin(grace) {
		return
	}
	p.group.terminate()
	if p.emptiesWithin(terminateGrace) {
		return
	}
	// A process that is stuck in the kernel can outlast SIGKILL, and the group is not gone until it is.
	for p.group.kill(); !p.emptiesWithin(killInterval); {
		p.group.kill()
	}
}

// emptiesWithin waits for the leader, and then polls for the rest, which are not this program's children.
func (p *Process) emptiesWithin(limit time.Duration) bool {
	deadline := time.After(limit)
	select {
	case <-p.exited:
	case <-deadline:
		return false
	}
	for delay := time.Millisecond; !p.group.empty(); delay = min(2*delay, maxPollDelay) {
		select {
		case <-time.After(delay):
		case <-deadline:
			return false
		}
	}
	return true
}
