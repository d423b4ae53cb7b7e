package client

import "sync"

// maxAskers bounds how many names an [Askers] remembers.
const maxAskers = 4096

// Askers is the set of a server's tools that are known to ask questions. It
// outlives a connection, so that a restarted server need not be learnt again.
// The zero value is empty and ready to use.
type Askers struct {
	mu    sync.RWMutex
	names map[string]struct{} // guarded by mu
}

func (a *Askers) add(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.names == nil {
		a.names = map[string]struct{}{}
	}
	if len(a.names) < maxAskers {
		a.names[name] = struct{}{}
	}
}
