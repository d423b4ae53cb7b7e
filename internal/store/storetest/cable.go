package storetest

import (
	"context"
	"net"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/holdfast-mcp/holdfast/internal/store"
)

// A Fault is something wrong with a [Cable].
type Fault int32

const (
	// None lets everything through.
	None Fault = iota
	// Cut closes the connection, which is how a killed replica looks.
	Cut
	// Silent loses all traffic, which is how a frozen replica looks.
	Silent
	// Deaf loses what NATS sends, so that writes land unacknowledged.
	Deaf
)

// A Cable is the network between one replica and the first NATS node.
type Cable struct {
	fault atomic.Int32

	mu    sync.Mutex // guards conns
	conns []net.Conn
}

// ReplicaOnCable opens one more replica's store, connected through a cable. Use
// it with a single node: a replica of a cluster would find another way round.
func (n *NATS) ReplicaOnCable() (*store.Store, *Cable) {
	n.t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		n.t.Fatal(err)
	}
	c := &Cable{}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { c.carry(near, "127.0.0.1:"+strconv.Itoa(n.options[0].Port)) })
		}
	})
	n.t.Cleanup(func() {
		_ = listener.Close()
		c.Set(Cut)
		running.Wait()
	})
	return Open(n.t, store.Options{URL: "nats://" + listener.Addr().String()}), c
}

// Set changes what is wrong. Setting None or Cut ends the connections so far.
func (c *Cable) Set(f Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fault.Store(int32(f))
	if f == None || f == Cut {
		for _, conn := range c.conns {
			_ = conn.Close()
		}
		c.conns = nil
	}
}

func (c *Cable) carry(near net.Conn, address string) {
	far, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
	if err != nil {
		_ = near.Close()
		return
	}
	c.mu.Lock()
	c.conns = append(c.conns, near, far)
	if Fault(c.fault.Load()) == Cut {
		_, _ = near.Close(), far.Close()
	}
	c.mu.Unlock()

	var both sync.WaitGroup
	both.Go(func() { c.copy(far, near, Silent) })
	c.copy(near, far, Deaf)
	both.Wait()
}

// copy moves bytes one way, except under Silent and the fault named.
func (c *Cable) copy(to, from net.Conn, losing Fault) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		fault := Fault(c.fault.Load())
		if fault != Silent && fault != losing {
			_, _ = to.Write(buffer[:n])
		}
		if err != nil {
			if fault != Silent {
				_ = to.Close()
			}
			return
		}
	}
}
