// Floor is the least that a net/http relay to a stdio server can do: it swaps
// the request id and copies bytes. It parses nothing, checks nothing and only
// understands the benchmark's own requests. It marks the limit; it is no gateway.
//
//	floor PORT COMMAND [ARG...]
package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
)

func main() {
	server := exec.CommandContext(context.Background(), os.Args[2], os.Args[3:]...)
	stdin, err := server.StdinPipe()
	check(err)
	stdout, err := server.StdoutPipe()
	check(err)
	check(server.Start())

	r := &relay{server: stdin}
	go r.deliver(stdout)
	check(http.ListenAndServe("127.0.0.1:"+os.Args[1], r)) //nolint:gosec // timeouts are work that the floor leaves out
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

type relay struct {
	waiting sync.Map // our id → chan []byte

	mu     sync.Mutex // guards the rest
	lastID int
	server io.Writer
}

func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body := make([]byte, request.ContentLength+1)
	_, err := io.ReadFull(request.Body, body[:request.ContentLength])
	body[request.ContentLength] = '\n'
	id, rest, ok := cutID(body)
	if err != nil || !ok {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	rest = <-r.send(rest)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(prefix)+len(id)+len(rest)))
	for _, part := range [][]byte{prefix, id, rest} {
		_, _ = w.Write(part)
	}
}

func (r *relay) send(rest []byte) <-chan []byte {
	answer := make(chan []byte, 1)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastID++
	id := strconv.Itoa(r.lastID)
	r.waiting.Store(id, answer)
	_, err := r.server.Write(slices.Concat(prefix, []byte(id), rest))
	check(err)
	return answer
}

func (r *relay) deliver(stdout io.Reader) {
	for in := bufio.NewReaderSize(stdout, 64<<10); ; {
		line, err := in.ReadBytes('\n')
		check(err)
		id, rest, _ := cutID(line)
		if answer, ok := r.waiting.LoadAndDelete(string(id)); ok {
			answer.(chan []byte) <- rest
		}
	}
}

var prefix = []byte(`{"jsonrpc":"2.0","id":`)

// cutID splits a message into its id and all that follows it.
func cutID(line []byte) (id, rest []byte, ok bool) {
	line, ok = bytes.CutPrefix(line, prefix)
	if !ok {
		return nil, nil, false
	}
	end := bytes.IndexByte(line, ',')
	return line[:end], line[end:], true
}
