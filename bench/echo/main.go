// Echo is an MCP server (revision 2025-11-25) that does as little as it can, so
// that the benchmark times the gateway in front of it. Its tools:
//
//	echo    returns its text, after one progress report if the call has a token
//	work    reports progress `steps` times, then answers "done" after `ms`
//	whoami  returns its process id and its parent's
package main

import (
	"bufio"
	"flag"
	"io"
	"log"
	"net/http"
	"os"
	"time"
)

var (
	toolCount = flag.Int("tools", 3, "list this many tools")
	delay     = flag.Duration("delay", 0, "take this long to start")
	address   = flag.String("http", "", "serve Streamable HTTP on this `address`, not stdio")
)

func main() {
	flag.Parse()
	time.Sleep(*delay)
	if *address == "" {
		serveStdio()
		return
	}
	server := http.Server{Addr: *address, Handler: http.HandlerFunc(serveHTTP), ReadHeaderTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}

func serveStdio() {
	// An os.File keeps concurrent writes whole.
	send := func(line []byte) { _, _ = os.Stdout.Write(line) }
	for in := bufio.NewReaderSize(os.Stdin, 64<<10); ; {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return
		}
		switch r, err := parse(line); {
		case err != nil:
			log.Fatal(err)
		case r.ID == nil:
		case r.Params.Name == "work":
			go func() { send(r.answer(send)) }()
		default:
			send(r.answer(send))
		}
	}
}

// serveHTTP answers in plain JSON, and so reports no progress.
func serveHTTP(w http.ResponseWriter, post *http.Request) {
	if post.Method != http.MethodPost {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	body, _ := io.ReadAll(post.Body) // a part of a body does not parse
	switch r, err := parse(body); {
	case err != nil:
		w.WriteHeader(http.StatusBadRequest)
	case r.ID == nil:
		w.WriteHeader(http.StatusAccepted)
	default:
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(r.answer(func([]byte) {}))
	}
}
