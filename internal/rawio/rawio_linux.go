package rawio

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// Listener returns l with its TCP connections wrapped.
func Listener(l net.Listener) net.Listener { return listener{l} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	tcp, ok := accepted.(*net.TCPConn)
	if !ok {
		return accepted, err
	}
	raw, _ := tcp.SyscallConn() // it fails only for a nil connection
	return &conn{tcp, newFlow(raw.Read, syscall.SYS_READ), newFlow(raw.Write, syscall.SYS_WRITE)}, nil
}

type conn struct {
	*net.TCPConn
	in, out *flow
}

func (c *conn) Read(p []byte) (int, error)  { return c.in.Read(p) }
func (c *conn) Write(p []byte) (int, error) { return c.out.move(p, len(p)) }

// Reader returns a reader of f, which must be in non-blocking mode, as the ends of an [os.Pipe] are.
func Reader(f *os.File) io.Reader {
	raw, _ := f.SyscallConn() // it fails only for a nil file
	return newFlow(raw.Read, syscall.SYS_READ)
}

// Write is write(2), for a descriptor in non-blocking mode.
func Write(fd uintptr, data []byte) (int, error) {
	n, errno := call(syscall.SYS_WRITE, fd, data)
	if errno != 0 {
		return 0, errno
	}
	return n, nil
}

func call(trap, fd uintptr, p []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
	return int(n), errno
}

// A flow is one direction of a descriptor. The runtime's poller still does the waiting, and keeps the deadlines.
type flow struct {
	await func(try func(fd uintptr) bool) error
	try   func(fd uintptr) bool // step, bound once
	trap  uintptr

	mu           sync.Mutex // held through a move, whose state follows
	buffer       []byte
	moved, least int
	err          error
}

func newFlow(await func(func(uintptr) bool) error, trap uintptr) *flow {
	f := &flow{await: await, trap: trap}
	f.try = f.step
	return f
}

func (f *flow) Read(p []byte) (int, error) { return f.move(p, min(len(p), 1)) }

// move reads or writes until least bytes have gone.
func (f *flow) move(p []byte, least int) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.buffer, f.moved, f.least, f.err = p, 0, least, nil
	err := f.await(f.try)
	if f.buffer = nil; err == nil {
		err = f.err
	}
	return f.moved, err
}

// step reports false if the descriptor has to be waited for.
func (f *flow) step(fd uintptr) (done bool) {
	for f.moved < f.least && f.err == nil {
		switch n, errno := call(f.trap, fd, f.buffer[f.moved:]); {
		case errno == syscall.EAGAIN:
			return false
		case errno == syscall.EINTR:
		case errno != 0:
			f.err = &net.OpError{Op: f.name(), Err: errno}
		case n == 0:
			f.err = io.EOF
		default:
			f.moved += n
		}
	}
	return true
}

func (f *flow) name() string {
	if f.trap == syscall.SYS_READ {
		return "read"
	}
	return "write"
}
