package main

import (
	"bufio"
	"context"
	"os"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
)

func serveStdio(s *server) {
	back := stdoutLink(s.CRLF)
	if s.Banner {
		back.send([]byte("*** testserver is ready ***"))
	}
	client := new(session)
	client.stream.Store(&back)
	s.sessions.Store("stdio", client)
	for in := bufio.NewReaderSize(os.Stdin, 64<<10); ; {
		line, err := in.ReadBytes('\n')
		if err != nil {
			record(testserver.EOF, "")
			return
		}
		m, err := decode(line)
		if err != nil {
			record(testserver.Garbled, "")
			continue
		}
		go s.accept(context.Background(), m, client, back)()
		if m.Params.Name == "stall" {
			time.Sleep(forever)
		}
	}
}

func stdoutLink(crlf bool) link {
	ending := "\n"
	if crlf {
		ending = "\r\n"
	}
	var mu sync.Mutex // orders writes
	return link{
		send: func(line []byte) {
			mu.Lock()
			defer mu.Unlock()
			_, _ = os.Stdout.Write(append(line, ending...)) // a client that has gone shows as the end of stdin
		},
		drop: func() { os.Exit(3) },
	}
}
