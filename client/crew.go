package client

import (
	"sync"

	"github.com/holdfast-mcp/holdfast/internal/wait"
)

// crew is a WaitGroup that may be asked for more work while it is waited for, and then declines.
type crew struct {
	mu        sync.Mutex
	dismissed bool // guarded by mu
	working   sync.WaitGroup
}

func (c *crew) spawn(f func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.dismissed {
		c.working.Go(f)
	}
	return !c.dismissed
}

// dismiss returns a channel that is closed when the work under way is done.
func (c *crew) dismiss() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dismissed = true
	return wait.Background(c.working.Wait)
}
