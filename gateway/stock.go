package gateway

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/pool"
)

const (
	// catalogPatience is how long one server that was never seen may keep the others' lists waiting.
	catalogPatience = 5 * time.Second
	// lonePatience is the same where it is the only server. Clients give up at a minute.
	lonePatience = 55 * time.Second
	// relistPatience is how long a name that is not in a catalogue waits for a newer one.
	relistPatience = 2 * time.Second
)

// A stock is a server with its catalogue, or with the reason why it has none.
type stock struct {
	server  string
	catalog *pool.Catalog
	err     error
	listed  bool // false for a server that is withdrawn, though its names still route
}

// An inProcess is a Toolset, ready to serve.
type inProcess struct {
	catalog  *pool.Catalog
	handlers map[string]toolHandler
}

// servers names those that the caller may reach, in order, if keep accepts them.
func (x *exchange) servers(keep func(server string) bool) []string {
	var names []string
	add := func(name string) {
		if (keep == nil || keep(name)) && x.peer.sees(x.principal, name) {
			names = append(names, name)
		}
	}
	for _, toolset := range x.g.options.Toolsets {
		add(toolset.Name)
	}
	for _, server := range x.peer.view.Servers() {
		if _, shadowed := x.g.inProcess[server.Name]; !shadowed {
			add(server.Name)
		}
	}
	return slices.Clip(names)
}

// known returns a server's catalogue if that needs no start, and else nil.
func (x *exchange) known(server string) *pool.Catalog {
	if local, ok := x.g.inProcess[server]; ok {
		return local.catalog
	}
	return x.peer.view.Known(server)
}

// stock starts the server if its catalogue is unknown, and waits until ctx ends.
func (x *exchange) stock(ctx context.Context, server string) stock {
	if local, ok := x.g.inProcess[server]; ok {
		return stock{server: server, catalog: local.catalog}
	}
	catalog, err := x.peer.view.Catalog(ctx, server)
	if err != nil { // even an error of the server's own is about its start, and no answer to this request
		err = notSent(err)
	}
	return stock{server: server, catalog: catalog, err: err}
}

// stocks returns all the caller's servers, waiting a while for those that were never seen or are parked.
func (x *exchange) stocks(ctx context.Context) []stock {
	servers := x.servers(nil)
	stocks := make([]stock, len(servers))
	var starts sync.WaitGroup
	for i, server := range servers {
		if catalog := x.known(server); catalog != nil && !x.withdrawn(server) {
			stocks[i] = stock{server: server, catalog: catalog, listed: true}
		} else {
			starts.Go(func() { stocks[i] = x.awaitStock(ctx, server, catalog != nil) })
		}
	}
	starts.Wait()
	return stocks
}

// awaitStock demands a server that a listing lacks. A slow start delays the lists of its first seconds, and no later one.
func (x *exchange) awaitStock(ctx context.Context, server string, parked bool) stock {
	patience := catalogPatience - x.peer.view.Awaited(server)
	if x.peer.only != "" && !parked {
		patience = lonePatience
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if parked {
		x.peer.view.Relist(ctx, server)
	}
	s := x.stock(ctx, server)
	s.listed = s.err == nil && !x.withdrawn(server)
	return s
}

// hides reports whether a server's prompts, resources and extensions are kept from the caller.
func (x *exchange) hides(s stock) bool {
	return s.catalog != nil && !x.principal.mayRead(s.server, s.catalog)
}

func (x *exchange) withdrawn(server string) bool {
	_, local := x.g.inProcess[server]
	return !local && x.peer.view.Withdrawn(server)
}

// has reports whether a name is one of the configured or in-process servers'.
func (g *Gateway) has(server string) bool {
	_, local := g.inProcess[server]
	return local || g.root.Server(server) != nil
}

// single names the server that /mcp serves alone, or is "" if it serves all.
func (g *Gateway) single() string {
	switch config := g.config.Load(); {
	case config.Single && len(g.options.Toolsets) > 0:
		return g.options.Toolsets[0].Name
	case config.Single && len(config.Servers) > 0:
		return config.Servers[0].Name
	}
	return ""
}
