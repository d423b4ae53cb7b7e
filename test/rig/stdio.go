package rig

import (
	"bufio"
	"context"
	"encoding/json/jsontext"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
)

// pipe is the standard streams of a process that speaks JSON-RPC on them.
type pipe struct {
	stdin   io.WriteCloser
	writing sync.Mutex
	waiting sync.Map      // request id → chan Message
	ended   chan struct{} // closed when stdout ends
}

// Spawn starts a command as a client starts a stdio server, such as w.Holdfast("stdio", ...), and returns a client of
// it that has sent nothing yet. A daemon that holdfast started is stopped when the test ends.
func (w *World) Spawn(cmd *exec.Cmd, options ...Option) (*Client, *Process) {
	w.Helper()
	if cmd.Path == w.Binary() {
		stop := w.Holdfast("stop")
		stop.Env = cmd.Env
		w.Cleanup(func() { _, _, _ = w.Finish(stop) }) // fails if no daemon runs
	}
	stdin, err := cmd.StdinPipe()
	w.Must(err)
	stdout, childEnd, err := os.Pipe() // Wait would close a StdoutPipe before its last line is read
	w.Must(err)
	defer childEnd.Close()
	w.Cleanup(func() { stdout.Close() })
	cmd.Stdout = childEnd

	c := w.NewClient("", options...)
	c.pipe = &pipe{stdin: stdin, ended: make(chan struct{})}
	process := w.Background(cmd)
	go c.pipe.read(stdout, c.receive)
	return c, process
}

// CloseStdin is how a stdio client leaves.
func (c *Client) CloseStdin() { c.world.Must(c.pipe.stdin.Close()) }

func (p *pipe) read(stdout io.Reader, receive func(Message)) {
	defer close(p.ended)
	for in := bufio.NewReader(stdout); ; {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return
		}
		m := parse(line)
		if answer, ok := p.waiting.Load(string(m.ID)); ok && m.isResponse() {
			p.waiting.Delete(string(m.ID))
			answer.(chan Message) <- m
		} else {
			receive(m)
		}
	}
}

func (p *pipe) write(body []byte) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	_, err := p.stdin.Write(append(body, '\n'))
	return err
}

func (p *pipe) ask(ctx context.Context, id jsontext.Value, body []byte) Message {
	answer := make(chan Message, 1)
	p.waiting.Store(string(id), answer)
	if err := p.write(body); err != nil {
		return Message{Err: err}
	}
	select {
	case m := <-answer:
		return m
	case <-ctx.Done():
		return Message{Err: ctx.Err()}
	case <-p.ended:
		if len(answer) > 0 {
			return <-answer
		}
		return Message{Err: errors.New("stdout ended")}
	}
}
