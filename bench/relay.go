package main

import (
	"bytes"
	"cmp"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

var relay = []part{
	relayRow("1 client, median latency", 1, echoing(small), latency, atMost(1.15)),
	relayRow("16 clients, CPU per call", 16, echoing(small), cpuPerCall, atMost(1.3)),
	relayRow("64 clients", 64, echoing(small), rate, atLeast(0.85)),
	relayRow("256 KiB messages", 4, echoing(large), rate, atLeast(1.2)),
	relayRow("tools/list of 80 tools", 4, listing(80), rate, atLeast(1.5)),
}

// relayRow measures holdfast with its default settings. A peer's figure is its ratio to the floor.
func relayRow(name string, clients int, w workload, m measure, g goal) part {
	return func(l *lab) {
		var subjects []subject
		add := func(s *service, path string) {
			subject := l.clients(clients, l.findEcho(s.at(path)), w)
			subject.pids = slices.DeleteFunc(s.pid.family(), func(p pid) bool { return p.runs(l.echo) })
			subjects = append(subjects, subject)
		}
		server := []string{l.echo, "-tools", "80"}
		add(l.home(nil).serve(append([]string{"--no-auth", "--"}, server...)...), "/mcp")
		add(l.launchRelay(l.floor, server), "/mcp")
		for _, p := range l.peers {
			add(l.launchRelay(p.launcher, server), p.path)
		}

		timings := l.race(subjects...)
		r := row{name: name, unit: m.unit, figure: m.of(timings[0]), baseline: m.of(timings[1]), goal: g}
		for i, p := range l.peers {
			r.note += fmt.Sprintf("%s %.2f  ", filepath.Base(p.launcher), m.of(timings[2+i])/r.baseline)
		}
		l.print(r)
	}
}

// A peer is another gateway: the program that starts it, and its endpoint.
type peer struct{ launcher, path string }

func parsePeer(text string) (peer, error) {
	launcher, path, _ := strings.Cut(text, "@/")
	launcher, err := exec.LookPath(launcher)
	if err == nil {
		launcher, err = filepath.Abs(launcher)
	}
	return peer{launcher, "/" + cmp.Or(path, "mcp")}, err
}

// launchRelay starts the floor or a peer in front of a server.
func (l *lab) launchRelay(launcher string, server []string) *service {
	address := l.freeAddress()
	_, port, _ := net.SplitHostPort(address)
	return l.home(nil).launch(address, append([]string{launcher, port}, server...)...)
}

// findEcho waits for the echo tool, since some gateways listen before they can serve, and learns what they call it.
func (l *lab) findEcho(e endpoint) endpoint {
	l.await("the echo tool", func() error {
		c, conn, err := e.connect()
		if err != nil {
			return err
		}
		defer conn.Close()
		list, err := c.ask(request{method: "tools/list"}, `whoami"`)
		before, _, _ := bytes.Cut(list, []byte(`whoami"`))
		e.prefix = string(before[bytes.LastIndexByte(before, '"')+1:])
		return err
	})
	return e
}
