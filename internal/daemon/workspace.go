package daemon

import (
	"errors"
	"io/fs"

	"github.com/holdfast-mcp/holdfast/internal/config"
	"github.com/holdfast-mcp/holdfast/internal/statedir"
	"github.com/holdfast-mcp/holdfast/pool"
)

// Trust returns the record of trusted workspaces in a state folder.
func Trust(dir statedir.Dir) config.Trust { return config.Trust{Dir: dir.Path("trust")} }

// workspace reads a folder's own servers, and says whether the very bytes that it read
// are trusted. It returns nil for a folder that has none.
func (d *daemon) workspace(dir string) (w *config.Workspace, trusted bool, err error) {
	w, err = config.LoadWorkspace(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	if err == nil {
		trusted, err = Trust(d.Dir).Allows(w)
	}
	return w, trusted, err
}

// inWorkspace returns the configured servers, and those of the caller's folder. d.mu is held.
func (d *daemon) inWorkspace(caller config.Caller) []pool.Server {
	w, trusted, err := d.workspace(caller.Dir)
	if err != nil {
		d.Logger.Warn("a folder's own servers are left out", "error", err)
	}
	if err != nil || w == nil {
		return d.config.ForShim(caller)
	}
	return d.config.InWorkspace(w, trusted, caller)
}

// ReloadTrust implements [api.Daemon].
func (d *daemon) ReloadTrust() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.furnish()
}
