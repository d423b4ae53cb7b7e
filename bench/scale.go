package main

import (
	"fmt"
	"time"
)

var scale = []part{
	openStreams,
	func(l *lab) { tenfold(l, "tools, a listing", l.sized(500, 10), toolsCost) },
	func(l *lab) { tenfold(l, "sessions, opening all", l.sized(1000, 2), sessionsCost) },
	func(l *lab) { tenfold(l, "tasks, creating all", l.sized(1000, 2), tasksCost) },
	func(l *lab) { tenfold(l, "KiB of payload, a call", l.sized(256, 8), payloadCost) },
}

func openStreams(l *lab) {
	sessions := l.sized(10_000, 20)
	busy, empty := l.open(l.config(nil)), l.open(l.config(nil))
	check(echoing(small)(l.caller(busy.echo()))())
	before := busy.pid.residentBytes()
	l.holdSessions(busy.echo(), sessions)
	l.sleep(l.sized(6*time.Second, 0)) // until the gateway has shifted down from the rush

	name := fmt.Sprintf("%d open streams: ", sessions)
	l.print(row{name: name + "memory for each", unit: kibibytes, figure: (busy.pid.residentBytes() - before) / float64(sessions), goal: atMost(50)})
	l.compare(name+"1 client, beside none", latency, atMost(1.1),
		l.clients(1, busy.echo(), echoing(small)), l.clients(1, empty.echo(), echoing(small)))
	l.compare(name+"64 clients, beside none", rate, atLeast(0.9),
		l.clients(64, busy.echo(), echoing(small)), l.clients(64, empty.echo(), echoing(small)))
}

// holdSessions opens sessions that each list their tools and keep a stream open, as an idle client does.
func (l *lab) holdSessions(e endpoint, n int) time.Duration {
	return l.repeat(n, func() error {
		c, conn, err := e.connect()
		if err != nil {
			return err
		}
		l.cleanup(func() { _ = conn.Close() })
		return inOrder(listing(1)(c), conn.listen)()
	})
}

// A cost puts a load of size n on a new gateway, and returns that gateway and the seconds that it took.
type cost func(l *lab, n int) (*service, float64)

func tenfold(l *lab, what string, n int, measure cost) {
	var seconds, memory [2]float64
	for i, n := range []int{n, 10 * n} {
		l.apart(func(l *lab) {
			g, took := measure(l, n)
			seconds[i], memory[i] = took, g.pid.residentBytes()
		})
	}
	l.print(row{name: fmt.Sprintf("%d %s", 10*n, what), unit: milliseconds, figure: seconds[1], baseline: seconds[0], goal: atMost(10)})
	l.print(row{name: "  the gateway's memory", unit: mebibytes, figure: memory[1], baseline: memory[0], goal: atMost(10)})
}

func toolsCost(l *lab, n int) (*service, float64) {
	g := l.open(l.config(object{"mcpServers": object{"echo": l.echoServer(n)}}))
	return g, latency.of(l.race(l.clients(1, g.at("/mcp"), listing(n)))[0])
}

func sessionsCost(l *lab, n int) (*service, float64) {
	g := l.open(l.config(nil))
	check(echoing(small)(l.caller(g.echo()))())
	return g, l.holdSessions(g.echo(), n).Seconds()
}

func tasksCost(l *lab, n int) (*service, float64) {
	g, e := l.openTasks()
	check(echoing(small)(l.caller(g.echo()))())
	idle := make(chan step, parallel)
	for range parallel {
		idle <- tasking(600_000)(l.caller(e))
	}
	return g, l.repeat(n, func() error {
		create := <-idle
		defer func() { idle <- create }()
		return create()
	}).Seconds()
}

func payloadCost(l *lab, n int) (*service, float64) {
	g := l.open(l.config(nil))
	return g, latency.of(l.race(l.clients(1, g.echo(), echoing(n*kib)))[0])
}
