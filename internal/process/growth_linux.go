package process

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const grownPipeSize = 1 << 20

// grown has a slot for each process with enlarged pipes. Past a user's allowance, 64 MiB by default, Linux shrinks the
// new pipes of all their programs, so only a quarter of it is taken.
var grown = make(chan struct{}, 8)

// growth is one process's claim on a slot in grown.
type growth struct {
	claim, free sync.Once
	claimed     bool // written inside claim
}

func (g *growth) grow(pipes ...*os.File) {
	g.claim.Do(func() {
		select {
		case grown <- struct{}{}:
			g.claimed = true
		default:
			return
		}
		for _, pipe := range pipes {
			raw, _ := pipe.SyscallConn() // fails only for a nil file
			// A pipe that stays small is only slower.
			_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, grownPipeSize) })
		}
	})
}

func (g *growth) release() {
	g.claim.Do(func() {}) // waits for a claim under way, and forbids a later one
	if g.claimed {
		g.free.Do(func() { <-grown })
	}
}
