package daemon

import (
	"cmp"
	"errors"

	"maps"
	"net/http"
	"slices"

	"github.com/holdfast-mcp/holdfast/gateway"
	"github.com/holdfast-mcp/holdfast/internal/api"
	"github.com/holdfast-mcp/holdfast/internal/config"
	"github.com/holdfast-mcp/holdfast/pool"
)

// An attachment is a shim or a command, with the servers as its folder and environment make them.
type attachment struct {
	api.Attachment
	view   *pool.View
	serial uint64 // orders attachments by age
}

func (a *attachment) caller() config.Caller { return config.Caller{Dir: a.Dir, Env: a.Env} }

func (d *daemon) serveStream(w http.ResponseWriter, r *http.Request) {
	request, err := api.ReadAttachment(r)
	if err != nil {
		api.Answer(w, nil, err)
		return
	}
	// A shim tries again by itself, and starts the newer program. A command would just fail.
	if d.background() && !request.Borrow && d.program.replaced() && !d.busy() {
		d.Logger.Info("stopping", "reason", "upgraded")
		d.stop()
		api.Answer(w, nil, errors.New("the daemon is making way for a newer one"))
		return
	}
	a, err := d.attach(request)
	if err != nil {
		api.Answer(w, nil, err)
		return
	}
	defer d.detach(a)

	stream, err := api.AcceptStream(w)
	if err != nil {
		return
	}
	defer stream.Close()
	if err := d.gateway.ServeStream(r.Context(), stream, gateway.Stream{Principal: gateway.Local, View: a.view, Only: a.Name}); err != nil {
		d.Logger.Debug("a stream ended", "error", err)
	}
}

func (d *daemon) attach(request api.Attachment) (*attachment, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.attached++
	a := &attachment{Attachment: request, serial: d.attached}
	servers := d.serversOf(a)
	if len(a.Command) > 0 {
		a.Name = servers[0].Name
	} else if a.Name != "" && len(servers) == 0 {
		return nil, api.NoServer(a.Name)
	}
	a.view = d.gateway.Pool().View(pool.ViewOptions{Name: "shim", Principal: gateway.Local.Name})
	if err := a.view.SetServers(servers); err != nil {
		a.view.Close()
		return nil, err
	}
	d.attachments[a] = struct{}{}
	return a, nil
}

func (d *daemon) detach(a *attachment) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.attachments, a)
	a.view.Close()
}

// furnish brings each attachment's servers up to date. d.mu is held.
func (d *daemon) furnish() {
	// Borrowers come last, so that they keep nothing that their lenders have lost.
	for _, borrowers := range []bool{false, true} {
		for a := range d.attachments {
			if a.Borrow != borrowers {
				continue
			}
			if err := a.view.SetServers(d.serversOf(a)); err != nil {
				d.Logger.Warn("a shim keeps its old servers", "error", err)
			}
		}
	}
}

// serversOf returns the servers that an attachment asks for. d.mu is held.
func (d *daemon) serversOf(a *attachment) []pool.Server {
	if len(a.Command) > 0 {
		return d.mark(d.config.Wrapped(a.Name, a.Command, a.caller()))
	}
	var servers []pool.Server
	if a.Name == "" || a.Borrow {
		servers = d.inWorkspace(a.caller())
	} else {
		servers = d.config.ForShim(a.caller())
	}
	servers = d.mark(servers...)
	if a.Borrow {
		servers = d.borrow(servers, a.Dir)
	}
	if a.Name != "" {
		servers = slices.DeleteFunc(servers, func(s pool.Server) bool { return s.Name != a.Name })
	}
	return servers
}

// borrow adds the servers that only shims have. Where several have one name, a shim
// in dir wins, and then the newest.
func (d *daemon) borrow(servers []pool.Server, dir string) []pool.Server {
	taken := map[string]bool{}
	for _, server := range servers {
		taken[server.Name] = true
	}
	lenders := slices.SortedFunc(maps.Keys(d.attachments), func(a, b *attachment) int { return cmp.Compare(b.serial, a.serial) })
	for _, sameFolder := range []bool{true, false} {
		for _, lender := range lenders {
			if lender.Borrow || (lender.Dir == dir) != sameFolder {
				continue
			}
			for _, server := range lender.view.Servers() {
				if !taken[server.Name] {
					taken[server.Name] = true
					servers = append(servers, *server)
				}
			}
		}
	}
	return servers
}
