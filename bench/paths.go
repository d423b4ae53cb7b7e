package main

import (
	"crypto/rand"
	"fmt"
)

// No path should cost over twice what the nearest plain one does.
var halfAsFast = atLeast(0.5)

var paths = []part{clientPaths, storedPaths, crowdPaths, replicaPaths, commandPaths}

// A path makes a subject of that many clients, with messages of that size.
type path func(clients, size int) subject

func (l *lab) path(e endpoint, w func(size int) workload) path {
	return func(clients, size int) subject { return l.clients(clients, e, w(size)) }
}

func (l *lab) comparePaths(name string, p, plain path) {
	l.apart(func(l *lab) { l.compare(name, rate, halfAsFast, p(16, small), plain(16, small)) })
	l.apart(func(l *lab) { l.compare(name+", 256 KiB", rate, halfAsFast, p(4, large), plain(4, large)) })
}

func clientPaths(l *lab) {
	g := l.open(l.config(object{"mcpServers": object{"echo": l.echoServer(3), "remote": l.remoteServer()}}))
	plain := l.path(g.echo(), echoing)

	token := rand.Text()
	guarded := l.home(l.config(object{"principals": object{"ci": object{"token": token, "allow": []string{"*"}}}})).serve().echo()
	guarded.token = token
	l.comparePaths("with a token", l.path(guarded, echoing), plain)

	stateless := g.echo()
	stateless.stateless = true
	l.comparePaths("stateless clients", l.path(stateless, echoing), plain)

	l.comparePaths("through the shim", func(clients, size int) subject {
		return l.each(clients, func() step {
			c, _ := g.home.spawn(g.home.command(l.holdfast, "stdio", "echo"))
			return echoing(size)(c)
		})
	}, plain)

	l.comparePaths("to an HTTP server", l.path(g.at("/mcp/remote"), echoing), plain)

	l.compare("opening and ending a session, beside 3 calls", rate, halfAsFast,
		l.each(16, func() step { return l.reopening(g.echo()) }),
		l.clients(16, g.echo(), func(c *caller) step {
			call := echoing(small)(c)
			return inOrder(call, call, call)
		}))
}

// reopening makes three requests: DELETE, initialize and its notification.
func (l *lab) reopening(e endpoint) step {
	c, conn := l.connect(e)
	return inOrder(conn.endSession, c.initialize)
}

func storedPaths(l *lab) {
	// A short retention keeps a long run from filling the store.
	g := l.open(l.config(object{"retention": "5s"}))
	plain := l.path(g.echo(), echoing)
	l.comparePaths("with progress", l.path(g.echo(), reporting), plain)
	l.comparePaths("with an idempotency key", l.path(g.echo(), keyed), plain)
}

func crowdPaths(l *lab) {
	servers := l.sized(50, 2)
	tools := servers * toolsPerServer
	lone := l.open(l.config(object{"mcpServers": object{"echo": l.echoServer(tools)}})).echo()
	crowd := l.openCrowd(servers)
	name := fmt.Sprintf("%d servers on /mcp: ", servers)

	qualified := crowd
	qualified.prefix = "echo__"
	l.comparePaths(name+"a call", l.path(qualified, echoing), l.path(lone, echoing))
	l.compare(name+fmt.Sprintf("listing %d tools", tools), rate, halfAsFast,
		l.clients(4, crowd, listing(tools)), l.clients(4, lone, listing(tools)))
	l.compare(name+"search, beside listing", rate, halfAsFast,
		l.clients(4, l.openSearch(servers), searching), l.clients(4, crowd, listing(tools)))
}

// openCrowd serves that many servers on /mcp, and waits until all their tools are listed.
func (l *lab) openCrowd(servers int) endpoint {
	e := l.open(l.config(object{"mcpServers": l.crowd(servers)})).at("/mcp")
	l.await("every server's tools", listing(servers*toolsPerServer)(l.caller(e)))
	return e
}

// openSearch is like openCrowd, with search_tools in place of the list.
func (l *lab) openSearch(servers int) endpoint {
	crowd := l.crowd(servers)
	g := l.open(l.config(object{"mcpServers": crowd, "toolSearch": true}))
	for name := range crowd {
		check(listing(toolsPerServer)(l.caller(g.at("/mcp/" + name)))())
	}
	return g.at("/mcp")
}

func replicaPaths(l *lab) {
	owner, other := l.replicas()
	l.comparePaths("forwarded between replicas", l.path(other.echo(), echoing), l.path(owner.echo(), echoing))
}

func commandPaths(l *lab) {
	h := l.open(l.config(nil)).home
	command := func(want string, args ...string) subject {
		return subject{steps: []step{func() error {
			out, err := h.holdfast(args...)
			if err != nil {
				return err
			}
			return expect(out, want)
		}}}
	}
	duration, version := measure{milliseconds, latency.of}, command("", "version")
	l.compare("holdfast call, beside version", duration, atMost(2), command("hello", "call", "echo", "echo", `{"text":"hello"}`), version)
	l.compare("holdfast status, beside version", duration, atMost(2), command("ready", "status"), version)
}
