package main

import (
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/nats-io/nats-server/v2/server"
)

// A service is a process that listens: holdfast, or something to compare it with.
type service struct {
	process
	home    *home
	address string
}

func (l *lab) listen() net.Listener {
	return must(new(net.ListenConfig).Listen(l.ctx, "tcp", "127.0.0.1:0"))
}

func (l *lab) freeAddress() string {
	listener := l.listen()
	defer listener.Close()
	return listener.Addr().String()
}

// launch starts a command, and waits until it answers at address with anything but 503.
func (h *home) launch(address string, line ...string) *service {
	s := &service{process: h.start(h.command(line...)), home: h, address: address}
	h.lab.await(filepath.Base(line[0]), func() error {
		_, err := s.at("/readyz").get()
		if status := statusOf(err); status != 0 && status != http.StatusServiceUnavailable {
			return nil
		}
		return h.explain(err)
	})
	return s
}

// serve runs `holdfast serve`.
func (h *home) serve(args ...string) *service {
	address := h.lab.freeAddress()
	return h.launch(address, append([]string{h.lab.holdfast, "serve", "--listen", address}, args...)...)
}

// open serves a config without logins.
func (l *lab) open(config object) *service { return l.home(config).serve("--no-auth") }

// config has one server, "echo", and the given settings. Its limits are out of the load's way.
func (l *lab) config(settings object) object {
	config := object{
		"mcpServers": object{"echo": l.echoServer(3)},
		"limits":     object{"sessionsPerPrincipal": 20_000, "callsInFlight": 100_000, "callsPerSecond": 1_000_000},
	}
	maps.Copy(config, settings)
	return config
}

func (l *lab) echoServer(tools int) object {
	return object{"command": l.echo, "args": []string{"-tools", strconv.Itoa(tools)}}
}

// remoteServer starts an echo server that speaks HTTP.
func (l *lab) remoteServer() object {
	address := l.freeAddress()
	l.home(nil).launch(address, l.echo, "-http", address)
	return object{"url": "http://" + address + "/mcp"}
}

const toolsPerServer = 100

// crowd has that many servers, the first of which is "echo".
func (l *lab) crowd(count int) object {
	servers := object{"echo": l.echoServer(toolsPerServer)}
	for i := 1; i < count; i++ {
		servers[fmt.Sprint("server", i)] = l.echoServer(toolsPerServer)
	}
	return servers
}

// replicas starts two on one NATS server. The first is the one that runs the echo server.
func (l *lab) replicas() (owner, other *service) {
	nats := must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true, JetStream: true, StoreDir: l.home(nil).dir,
	}))
	nats.Start()
	l.cleanup(nats.Shutdown)
	if !nats.ReadyForConnections(patience) {
		check(fmt.Errorf("NATS did not start within %v", patience))
	}
	// Replicas share a server only if they describe it alike, so all but the state folder is the same.
	first := l.home(l.config(nil))
	second := &home{lab: l, dir: first.dir, env: append(slices.Clone(first.env), "HOLDFAST_STATE_DIR="+first.path("second"))}
	owner = first.serve("--no-auth", "--nats", nats.ClientURL())
	other = second.serve("--no-auth", "--nats", nats.ClientURL())
	for _, replica := range []*service{owner, other} {
		_, parent, err := l.caller(replica.echo()).whoami()
		check(err)
		if parent != owner.pid {
			check(fmt.Errorf("process %d runs the server, not the replica that was asked first", parent))
		}
	}
	return owner, other
}

func (s *service) at(path string) endpoint { return endpoint{address: s.address, path: path} }

// echo is where holdfast serves the server of that name alone.
func (s *service) echo() endpoint { return s.at("/mcp/echo") }

// storeBytes is the size of the embedded store's files.
func (s *service) storeBytes() (total float64) {
	// Files come and go during the walk.
	_ = filepath.WalkDir(s.home.path("state", "store"), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				total += float64(info.Size())
			}
		}
		return nil
	})
	return total
}
