package daemon

import (
	"cmp"
	"os"
	"slices"

	"github.com/holdfast-mcp/holdfast/internal/api"
	"github.com/holdfast-mcp/holdfast/pool"
)

// Describe implements [api.Daemon].
func (d *daemon) Describe() api.Process {
	d.mu.Lock()
	defer d.mu.Unlock()
	process := api.Process{PID: os.Getpid(), Version: d.Version, Started: d.started, URL: d.url, Config: d.config.Path}
	if d.configError != nil {
		process.ConfigError = d.configError.Error()
	}
	return process
}

// Servers implements [api.Daemon].
func (d *daemon) Servers() []pool.Status {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.servers()
}

// servers returns the pool's status, with what shims and commands have left behind. d.mu is held.
func (d *daemon) servers() []pool.Status {
	rows, told := d.gateway.Pool().Status(), map[string]bool{}
	// A configured server that no HTTP client uses is worth a row only if it has no other.
	unused := func(row pool.Status) bool { return row.ID == 0 && row.Owner == "" }
	for _, row := range rows {
		told[row.Name] = told[row.Name] || !unused(row)
	}
	for _, a := range slices.Backward(d.attachments) {
		for _, row := range a.remains {
			if told[row.Name] {
				continue
			}
			if told[row.Name] = true; d.gateway.Disabled(row.Name) {
				row.State = pool.StateDisabled
			}
			rows = append(rows, row)
		}
	}
	rows = slices.DeleteFunc(rows, func(row pool.Status) bool {
		return unused(row) && told[row.Name] && (d.background() || row.LastFailure == nil)
	})
	slices.SortStableFunc(rows, func(a, b pool.Status) int { return cmp.Compare(a.Name, b.Name) })
	return rows
}

// remainsOf returns the rows that status should keep once an attachment has left. A client
// whose server fails often quits at once, and its user must still find the cause.
func remainsOf(a *attachment, view *pool.View) (rows []pool.Status) {
	for _, row := range view.Status() {
		own := slices.ContainsFunc(a.servers, func(s pool.Server) bool { return s.Name == row.Name })
		if own && (a.Wraps() || row.LastFailure != nil) {
			if row.State = pool.StateIdle; view.Server(row.Name).Disabled {
				row.State = pool.StateDisabled
			}
			rows = append(rows, row)
		}
	}
	return rows
}
