package client

import (
	"maps"
	"sync"
	"sync/atomic"
)

// maxAskers bounds how many names an [Askers] remembers.
const maxAskers = 4096

// Askers is the set of a server's tools that are known to ask questions. It
// outlives a connection, so that a restarted server need not be learnt again.
// The zero value is empty and ready to use.
type Askers struct {
	mu    sync.Mutex                      // serialises add
	names atomic.Pointer[map[string]bool] // replaced, never changed: every call reads it
}

// known returns the names, which must not be changed.
func (a *Askers) known() map[string]bool {
	if names := a.names.Load(); names != nil {
		return *names
	}
	return nil
}

func (a *Askers) add(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	known := a.known()
	if known[name] || len(known) >= maxAskers {
		return
	}
	names := map[string]bool{name: true}
	maps.Copy(names, known)
	a.names.Store(&names)
}
