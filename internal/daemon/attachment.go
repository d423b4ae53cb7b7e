package daemon

import (
	"context"
	"reflect"
	"slices"

	"github.com/holdfast-mcp/holdfast/gateway"
	"github.com/holdfast-mcp/holdfast/internal/api"
	"github.com/holdfast-mcp/holdfast/internal/config"
	"github.com/holdfast-mcp/holdfast/pool"
)

// maxDeparted is how many attachments are remembered after their clients have left.
const maxDeparted = 128

// An attachment is a shim or a command, with the servers as its folder and environment make them.
// Those servers may run on after it has left, so it is remembered: an edit must still reach them.
// daemon.mu guards it.
type attachment struct {
	api.Attachment
	servers []pool.Server // less those that it borrows
	view    *pool.View    // nil once it has left
	remains []pool.Status // from then on

	hangUp   context.CancelFunc // ends its stream
	released bool               // its servers are not to linger once it has left
}

func (d *daemon) attach(request api.Attachment, hangUp context.CancelFunc) (*attachment, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	a := &attachment{Attachment: request, servers: d.resolve(request), hangUp: hangUp}
	if a.Wraps() {
		a.Name = a.servers[0].Name
	}
	servers := d.withBorrowed(a)
	if a.Name != "" && len(servers) == 0 {
		return nil, api.NoServer(a.Name)
	}
	d.openView(a)
	if err := a.view.SetServers(servers); err != nil {
		d.closeView(a)
		return nil, err
	}
	d.attachments = append(d.attachments, a)
	return a, nil
}

// shimView has a name, which keeps its servers on this replica.
var shimView = pool.ViewOptions{Name: "shim", Principal: gateway.Local.Name}

func (d *daemon) newView() *pool.View { return d.gateway.Pool().View(shimView) }

func (d *daemon) openView(a *attachment) {
	if a.Group == "" {
		a.view = d.newView()
	} else {
		a.view = d.joinGroup(a.Group).view.Child(shimView)
	}
}

func (d *daemon) closeView(a *attachment) {
	if a.released {
		_ = a.view.SetServers(nil) // if it fails, they stop when idle
	}
	a.view.Close()
	a.view = nil
	if a.Group != "" {
		d.leaveGroup(a.Group)
	}
}

func (d *daemon) detach(a *attachment) {
	d.mu.Lock()
	defer d.mu.Unlock()
	a.remains = remainsOf(a, a.view)
	d.closeView(a)

	departed := 0
	for i, other := range slices.Backward(d.attachments) {
		if other.view != nil {
			continue
		}
		if departed == maxDeparted || other != a && reflect.DeepEqual(other.servers, a.servers) {
			d.attachments = slices.Delete(d.attachments, i, i+1)
		} else {
			departed++
		}
	}
}

// furnish brings each attachment's servers up to date. d.mu is held.
func (d *daemon) furnish() {
	for _, a := range d.attachments {
		old := a.servers
		if a.servers = d.resolve(a.Attachment); a.view == nil && !reflect.DeepEqual(old, a.servers) {
			d.retire(a, old)
		}
	}
	for _, a := range d.attachments {
		if a.view == nil {
			continue
		}
		if err := a.view.SetServers(d.withBorrowed(a)); err != nil {
			d.Logger.Warn("a shim keeps its old servers", "error", err)
		}
	}
}

// retire shows the pool an edit of servers that no view has any more, so that it stops what still runs of them.
func (d *daemon) retire(a *attachment, old []pool.Server) {
	view := d.newView()
	defer view.Close()
	if view.SetServers(old) == nil {
		_ = view.SetServers(a.servers) // if it fails, they stop when idle
	}
	a.remains = remainsOf(a, view)
}

// resolve returns the servers that the config and the folder give an attachment. d.mu is held.
func (d *daemon) resolve(a api.Attachment) []pool.Server {
	caller := config.Caller{Dir: a.Dir, Env: a.Env, Keep: a.Keep}
	switch {
	case len(a.Command) > 0:
		return d.mark(d.config.Wrapped(a.Name, a.Command, caller))
	case a.Remote:
		return d.mark(d.config.Handed(a.Name, caller))
	case a.Name == "" || a.Borrow:
		return named(a.Name, d.mark(d.inWorkspace(caller)...))
	}
	return named(a.Name, d.mark(d.config.ForShim(caller)...))
}

// named keeps the server of that name, or all for "".
func named(name string, servers []pool.Server) []pool.Server {
	return slices.DeleteFunc(servers, func(s pool.Server) bool { return name != "" && s.Name != name })
}

// withBorrowed adds, for an attachment that borrows, every other server that status shows.
// Among namesakes its own wins, then one of its folder, then the newest. d.mu is held.
func (d *daemon) withBorrowed(a *attachment) []pool.Server {
	if !a.Borrow {
		return a.servers
	}
	servers, taken, shown := slices.Clone(a.servers), map[string]bool{}, map[string]bool{}
	for _, server := range servers {
		taken[server.Name] = true
	}
	for _, status := range d.servers() {
		shown[status.Name] = true
	}
	for _, sameFolder := range []bool{true, false} {
		for _, lender := range slices.Backward(d.attachments) {
			for _, server := range lender.servers {
				if (lender.Dir == a.Dir) == sameFolder && !taken[server.Name] && shown[server.Name] {
					taken[server.Name] = true
					servers = append(servers, server)
				}
			}
		}
	}
	return named(a.Name, servers)
}
