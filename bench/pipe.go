package main

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"os/exec"
)

// A pipe is a stdio server, or a shim, as its client sees it.
type pipe struct {
	process
	home  *home
	stdin io.Writer
	lines *bufio.Scanner
}

// spawn starts a command as a client starts a server, and shakes hands.
func (h *home) spawn(cmd *exec.Cmd) (*caller, process) {
	p := &pipe{home: h, stdin: must(cmd.StdinPipe()), lines: bufio.NewScanner(must(cmd.StdoutPipe()))}
	p.lines.Buffer(make([]byte, 64*kib), 64*mib)
	p.process = h.start(cmd)
	c := &caller{link: p}
	check(c.initialize())
	return c, p.process
}

func (p *pipe) notify(message []byte) error {
	_, err := p.stdin.Write(append(message, '\n'))
	return err
}

func (p *pipe) exchange(_ string, request []byte) ([]byte, error) {
	err := p.notify(request)
	for err == nil && p.lines.Scan() {
		if line := p.lines.Bytes(); !bytes.Contains(line[:min(len(line), 64)], []byte(`"method":`)) {
			return line, nil
		}
	}
	return nil, p.home.explain(cmp.Or(err, p.lines.Err(), io.ErrUnexpectedEOF))
}
