// Package storetest opens real stores for tests: embedded, or on NATS servers
// that listen on loopback and can be stopped and started.
package storetest

import (
	"context"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/holdfast-mcp/holdfast/internal/store"
)

// Open opens a store and runs it until the test ends. With no Dir and no URL it
// is embedded in a temporary folder. Closing it earlier is allowed.
func Open(t testing.TB, o store.Options) *store.Store {
	t.Helper()
	if o.Dir == "" {
		o.Dir = t.TempDir()
	}
	opening, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	s, err := store.Open(opening, o)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = s.Run(ctx) })
	t.Cleanup(func() {
		stop()
		running.Wait()
		s.Close()
	})
	return s
}

// NATS is one outside server, or a cluster of them.
type NATS struct {
	t       testing.TB
	options []*server.Options
	nodes   []*server.Server
}

// StartNATS runs one node, or a cluster of three or more, until the test ends.
func StartNATS(t testing.TB, nodes int) *NATS {
	t.Helper()
	n := &NATS{t: t, nodes: make([]*server.Server, nodes)}
	ports := freePorts(t, 2*nodes)
	var routes []*url.URL
	for _, port := range ports[nodes:] {
		routes = append(routes, &url.URL{Scheme: "nats", Host: "127.0.0.1:" + strconv.Itoa(port)})
	}
	for i := range nodes {
		o := &server.Options{
			ServerName: "node" + strconv.Itoa(i), Host: "127.0.0.1", Port: ports[i], NoSigs: true, NoLog: true,
			JetStream: true, StoreDir: t.TempDir(), JetStreamMaxStore: 1 << 40, JetStreamMaxMemory: 1 << 20,
		}
		if nodes > 1 {
			o.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: ports[nodes+i]}
			o.Routes = routes
		}
		n.options = append(n.options, o)
	}
	t.Cleanup(func() {
		for i := range nodes {
			n.Stop(i)
		}
	})
	for i := range nodes {
		n.Start(i)
	}
	return n
}

// URL names every node.
func (n *NATS) URL() string {
	var urls []string
	for _, o := range n.options {
		urls = append(urls, "nats://127.0.0.1:"+strconv.Itoa(o.Port))
	}
	return strings.Join(urls, ",")
}

// Replica opens one more replica's store.
func (n *NATS) Replica() *store.Store {
	n.t.Helper()
	return Open(n.t, store.Options{URL: n.URL()})
}

// Start starts a stopped node, with the data that it had.
func (n *NATS) Start(node int) {
	n.t.Helper()
	s, err := server.NewServer(n.options[node].Clone())
	if err != nil {
		n.t.Fatal(err)
	}
	n.nodes[node] = s
	s.Start()
	if !s.ReadyForConnections(time.Minute) {
		n.t.Fatal("NATS did not start")
	}
}

// Stop stops a node, if it is running.
func (n *NATS) Stop(node int) {
	if s := n.nodes[node]; s != nil {
		s.Shutdown()
		s.WaitForShutdown()
		n.nodes[node] = nil
	}
}

func freePorts(t testing.TB, n int) (ports []int) {
	t.Helper()
	for range n {
		l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close() // held only so that the ports differ
		ports = append(ports, l.Addr().(*net.TCPAddr).Port)
	}
	return ports
}
