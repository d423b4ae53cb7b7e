//go:build unix

package chaos

import (
	"net"
	"sync"

	"github.com/holdfast-mcp/holdfast/test/rig"
)

// link is a TCP proxy on loopback that can be cut. As in a real partition,
// nothing is refused: bytes wait, and arrive late if the connection lasts.
type link struct {
	address string

	mu    sync.Mutex    // guards whole
	whole chan struct{} // closed unless the link is cut
}

func newLink(w *rig.World, target string) *link {
	listener, err := net.Listen("tcp", rig.FreeAddress())
	w.Must(err)
	l := &link{address: listener.Addr().String(), whole: make(chan struct{})}
	close(l.whole)
	w.Cleanup(func() { listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(near, target)
		}
	}()
	return l
}

func (l *link) carry(near net.Conn, target string) {
	l.wait()
	far, err := net.Dial("tcp", target)
	if err != nil {
		near.Close()
		return
	}
	go l.copy(near, far)
	l.copy(far, near)
}

func (l *link) copy(to, from net.Conn) {
	defer to.Close()
	defer from.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		l.wait()
		if err != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (l *link) wait() {
	l.mu.Lock()
	whole := l.whole
	l.mu.Unlock()
	<-whole
}

// cut cuts the link until heal is called. Cuts of one link must not overlap.
func (l *link) cut() (heal func()) {
	whole := make(chan struct{})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.whole = whole
	return func() { close(whole) }
}
