//go:build unix

package process

import (
	"errors"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/holdfast-mcp/holdfast/internal/rawio"
)

// openPipe makes our end pollable and leaves the child's blocking. os.Pipe would poll both, and since we keep the
// child's end of stdin, every request would then wake the poller for nothing.
func openPipe(d direction) (ours, theirs *os.File, err error) {
	var fds [2]int
	syscall.ForkLock.RLock()
	if err = unix.Pipe(fds[:]); err == nil {
		unix.CloseOnExec(fds[0])
		unix.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	our, their := fds[0], fds[1]
	if d == toChild {
		our, their = their, our
	}
	err = unix.SetNonblock(our, true)
	return os.NewFile(uintptr(our), "pipe"), os.NewFile(uintptr(their), "pipe"), err
}

// input is both ends of the child's stdin. Holding the read end keeps what the child did not read.
type input struct {
	writer syscall.RawConn

	mu        sync.Mutex // guards the fields below
	reader    *os.File   // nil after reclaim
	reclaimed int
	proven    bool
}

func newInput(writer, reader *os.File) *input {
	raw, _ := writer.SyscallConn() // fails only for a nil file
	return &input{writer: raw, reader: reader}
}

func (in *input) tryWrite(data []byte) (int, error) {
	var result struct {
		n   int
		err error
	}
	if in.writer.Control(func(fd uintptr) { result.n, result.err = rawio.Write(fd, data) }) != nil {
		return 0, os.ErrClosed
	}
	if errors.Is(result.err, unix.EAGAIN) || errors.Is(result.err, unix.EINTR) {
		return 0, nil
	}
	return max(result.n, 0), result.err
}

func (in *input) unread() (n int, ok bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.reader == nil {
		return in.reclaimed, in.proven
	}
	n, err := unix.IoctlGetInt(int(in.reader.Fd()), bytesInPipe)
	return n, err == nil
}

// reclaim empties the pipe, whose write end must be closed, and closes it. Counting alone would prove nothing, since a
// process that left the group could still read later. A single read takes all that is left, or what that one spared.
func (in *input) reclaim() {
	n, ok := in.unread()
	in.mu.Lock()
	defer in.mu.Unlock()
	if n > 0 {
		var err error
		n, err = in.reader.Read(make([]byte, n))
		ok = err == nil
	}
	closeAll(in.reader)
	in.reader, in.reclaimed, in.proven = nil, n, ok
}
