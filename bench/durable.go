package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"
)

var durable = []part{killedOwner, frozenOwner, taskCreation, manyEvents, largeResult, quickCalls}

func killedOwner(l *lab) { takeover(l, "takeover after kill -9", os.Kill, atMost(2000)) }

func frozenOwner(l *lab) {
	if freeze != nil {
		takeover(l, "takeover after SIGSTOP", freeze, atMost(7000))
	}
}

// takeover times the truth about a call whose replica gets the signal.
func takeover(l *lab, name string, signal os.Signal, g goal) {
	owner, other := l.replicas()
	c, conn := l.connect(owner.echo())
	header, body := c.encode(c.toolCall("work", `{"steps":1,"ms":600000}`, progressToken))
	stream := must(conn.begin(http.MethodPost, header, body)) //nolint:bodyclose // it ends with the connection
	var events []byte
	for chunk := make([]byte, kib); !bytes.Contains(events, []byte("notifications/progress")); {
		events = append(events, chunk[:must(io.ReadAtLeast(stream.Body, chunk, 1))]...)
	}
	id, elsewhere := firstEventID(events), l.rejoin(conn, other)

	check(owner.pid.signal(signal))
	start := time.Now()
	l.await("the takeover", func() error {
		rest, err := elsewhere.resume(id)
		if err != nil {
			return err
		}
		return expect(rest, `"holdfast/outcome":"unknown"`)
	})
	l.print(row{name: name, unit: milliseconds, figure: time.Since(start).Seconds(), goal: g})
}

func firstEventID(events []byte) string {
	id := bytes.TrimSpace([]byte(between(events, "id:", "\n")))
	if len(id) == 0 {
		check(errors.New("the call's events have no ids"))
	}
	return string(id)
}

// rejoin carries a connection's session to another gateway.
func (l *lab) rejoin(conn *connection, g *service) *connection {
	moved := must(g.echo().dial())
	l.cleanup(func() { _ = moved.Close() })
	moved.session = conn.session
	return moved
}

// openTasks serves the echo server to clients whose calls become tasks at once.
func (l *lab) openTasks() (*service, endpoint) {
	g := l.open(l.config(object{"taskAfter": "1ms"}))
	e := g.echo()
	e.stateless, e.tasks = true, true
	return g, e
}

func taskCreation(l *lab) {
	_, e := l.openTasks()
	// Tasks also end while others are made, but for a quick run, whose machine may stall for that long.
	timings := l.race(l.clients(64, e, tasking(l.sized(500, 600_000))))
	l.print(row{name: "task creations, embedded store", unit: perSecond, figure: rate.of(timings[0]), goal: atLeast(2000)})
}

// replay makes a call and kills the gateway, and then times the call's whole stream from the store.
func (l *lab) replay(tool, arguments, want string) ([]byte, time.Duration) {
	g := l.open(l.config(nil))
	c, conn := l.connect(g.echo())
	id := firstEventID(must(c.ask(c.toolCall(tool, arguments, progressToken), want)))
	g.kill()
	conn = l.rejoin(conn, g.home.serve("--no-auth"))

	start := time.Now()
	events := must(conn.resume(id))
	took := time.Since(start)
	check(expect(events, want))
	return events, took
}

func manyEvents(l *lab) {
	steps := l.sized(10_000, 100)
	events, took := l.replay("work", fmt.Sprintf(`{"steps":%d}`, steps), `"done"`)
	if got := bytes.Count(events, []byte("notifications/progress")); got != steps {
		check(fmt.Errorf("%d events were replayed, not %d", got, steps))
	}
	l.print(row{name: fmt.Sprintf("replay of %d events, after a restart", steps), unit: milliseconds, figure: took.Seconds(), goal: atMost(1000)})
}

func largeResult(l *lab) {
	size := l.sized(24, 2)
	text := `"text":"` + payload(size*mib) + `"`
	_, took := l.replay("echo", "{"+text+"}", text)
	l.print(row{name: fmt.Sprintf("a %d MiB result resumed whole, after a restart", size), unit: milliseconds, figure: took.Seconds()})
}

func quickCalls(l *lab) {
	g := l.open(l.config(nil))
	clients := l.clients(16, g.echo(), echoing(small))
	must(clients.drive(turn)) // the first calls wait for the server's start, and so are not quick
	l.sleep(l.duration / 3)
	before := g.storeBytes()
	calls := len(must(clients.drive(l.duration)))
	l.print(row{name: fmt.Sprintf("store growth in %d quick calls", calls), unit: kibibytes, figure: g.storeBytes() - before, goal: atMost(0)})
}
