package acp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/process"
	"github.com/holdfast-mcp/holdfast/internal/wait"
	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

const (
	// maxLineBytes only bounds memory. ACP has no limit of its own.
	maxLineBytes = 1 << 30
	// farewell is how long the last messages of a side that has gone get to reach the other.
	farewell = 2 * time.Second
)

// Daemon is where the shims' connections are. Each method fails while no daemon runs.
type Daemon interface {
	WatchGroup(ctx context.Context, group string) (iter.Seq2[pool.Event, error], error)
	PrepareGroup(ctx context.Context, group string) error
	ReleaseGroup(ctx context.Context, group string) error
}

// Options say which agent to run, and how to reach holdfast.
type Options struct {
	Agent  []string // its command line
	Shim   Shim
	Daemon Daemon

	Stdin          io.Reader // from the editor
	Stdout, Stderr io.Writer
}

// Run starts the agent, and relays until it exits, the editor leaves or ctx ends.
// It returns once the agent's processes are gone. Its error means that the agent failed.
func Run(ctx context.Context, options Options) error {
	agent, err := process.Start(process.Spec{Command: options.Agent[0], Args: options.Agent[1:]})
	if err != nil {
		return fmt.Errorf("starting the agent: %w", err)
	}
	defer agent.Close()
	ctx, leave := context.WithCancel(ctx)
	defer leave()

	editor := &output{to: options.Stdout, broken: leave}
	c := newConversation(options.Shim, options.Daemon, editor)
	// Blocked reads and writes of the standard streams cannot be interrupted,
	// so these goroutines end with the editor or with the process.
	messages := make(chan queued, backlog)
	go func() {
		readEditor(ctx, options.Stdin, messages)
		time.AfterFunc(farewell, leave) // for an agent that has stopped reading
	}()
	go func() {
		c.forward(ctx, messages, agent.Stdin)
		leave()
	}()
	var relays sync.WaitGroup
	relays.Go(func() {
		for line := range lines(agent.Stdout) {
			c.fromAgent(line)
		}
		time.AfterFunc(farewell, leave) // for an agent that has stopped speaking
	})
	relays.Go(func() { _, _ = io.Copy(options.Stderr, agent.Stderr) })

	err = awaitEnd(ctx, agent)
	leave()
	wait.Within(farewell, wait.Background(func() {
		relays.Wait()
		c.watchers.Wait()
	}))
	return err
}

// awaitEnd returns an error only if the agent failed before it was asked to stop.
func awaitEnd(ctx context.Context, agent *process.Process) (err error) {
	select {
	case <-agent.Exited():
		if status := agent.ExitStatus(); status != "exit status 0" {
			err = errors.New("the agent ended: " + status)
		}
	case <-ctx.Done():
		agent.Stop()
	}
	<-agent.Gone()
	return err
}

// lines yields a stream's lines until it ends or breaks. Each is the caller's to keep.
func lines(stream io.Reader) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for in := wire.NewLineReader(stream, maxLineBytes); ; {
			line, err := in.Next()
			if err != nil {
				return
			}
			own := bytes.Clone(line)
			if wire.Free(line); !yield(own) {
				return
			}
		}
	}
}

// output is the editor's end of the conversation.
type output struct {
	mu     sync.Mutex // keeps lines whole
	to     io.Writer
	broken func() // called when the editor is found to have gone
}

func (o *output) write(line []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, err := o.to.Write(append(line, '\n')); err != nil {
		o.broken()
	}
}
