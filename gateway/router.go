package gateway

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// A route leads from the name that a client used to a server, and to that server's own name for it.
type route struct {
	stock
	name string
}

// route looks a tool's or a prompt's name up. It returns false alike for one that is unknown and one on a hidden server.
//
// A server is asked for its lists before a name is refused: it may have added the name a moment ago, or never say when it does.
func (x *exchange) route(ctx context.Context, name string, in *list) (route, bool) {
	r, found := x.lookUp(ctx, name, in)
	if in != toolList && x.hides(r.stock) {
		return r, false
	}
	if _, local := x.g.inProcess[r.server]; found || r.catalog == nil || local {
		return r, found
	}
	// What the policy hides is refused at once, whether it exists or not.
	if in == toolList && !x.principal.MayUse(r.server, strings.TrimPrefix(name, r.server+separator)) {
		return r, false
	}
	wait, cancel := context.WithTimeout(ctx, relistPatience)
	defer cancel()
	x.peer.view.Relist(wait, r.server)
	return x.lookUp(ctx, name, in)
}

func (x *exchange) lookUp(ctx context.Context, name string, in *list) (r route, found bool) {
	if only := x.peer.only; only != "" {
		if !x.principal.MayReach(only) {
			return r, false
		}
		r = route{x.stock(ctx, only), name}
		return r, in != toolList || r.err != nil || r.catalog.Tool(name) != nil
	}
	for _, server := range x.servers(func(server string) bool { return mayOwn(server, name) }) {
		if r.stock = x.stock(ctx, server); r.err != nil {
			_, r.name, _ = strings.Cut(name, separator)
			return r, true
		}
		shelf := x.g.shelves.of(r.server, r.catalog)
		if r.name = shelf.tools.own[name]; in == promptList {
			r.name = shelf.prompts.own[name]
		}
		if r.name != "" {
			return r, true
		}
	}
	return r, false
}

// rename gives params the server's own name.
func (r route) rename(params wire.Object, used string) wire.Object {
	if r.name == used {
		return params
	}
	return params.With("name", wire.Quote(r.name))
}

// routePrompt finds the prompt that params name, and renames it.
func (x *exchange) routePrompt(ctx context.Context, params wire.Object) (route, wire.Object, error) {
	name := params.Text("name")
	r, found := x.route(ctx, name, promptList)
	if !found {
		return r, nil, invalidParams("Unknown prompt: %.200s", name)
	}
	return r, r.rename(params, name), r.err
}

// routeResource picks the server for a URI or a URI template. URIs are never
// renamed, and tools return some that no list has, so the closest likeness wins.
func (x *exchange) routeResource(ctx context.Context, uri string) (stock, error) {
	var best stock
	closest := -1
	for _, s := range x.stocks(ctx) {
		if x.hides(s) {
			continue
		}
		if x.peer.only != "" {
			return s, s.err
		}
		if s.err == nil {
			if likeness := likeness(s.catalog, uri); likeness > closest {
				best, closest = s, likeness
			}
		}
	}
	if closest < 0 {
		e := wire.Errorf(wire.CodeResourceNotFound, "Resource not found")
		e.Data = wire.Marshal(map[string]string{"uri": uri})
		return best, e
	}
	return best, nil
}

// likeness ranks a listed URI over a template that fits, and that over a shared beginning. A server with no resources gets -1.
func likeness(catalog *pool.Catalog, uri string) int {
	if capabilities, _ := wire.ParseObject(catalog.Server.Capabilities); capabilities.Get("resources") == nil {
		return -1
	}
	best := 0
	for _, item := range slices.Concat(catalog.Resources, catalog.Templates) {
		shared := sharedPrefix(item.Name, uri)
		switch {
		case item.Name == uri:
			return 3 * len(uri)
		case fitsTemplate(item.Name, uri):
			best = max(best, len(uri)+shared)
		default:
			best = max(best, shared)
		}
	}
	return best
}

func sharedPrefix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

var templateExpression = regexp.MustCompile(`\{[^}]*\}`)

func fitsTemplate(template, uri string) bool {
	return strings.Contains(template, "{") && wire.Match([]string{templateExpression.ReplaceAllString(template, "*")}, uri)
}

func (x *exchange) getPrompt(ctx context.Context) error {
	r, params, err := x.routePrompt(ctx, x.request.Body)
	if err != nil {
		return err
	}
	return x.relay(ctx, r.stock, params)
}

func (x *exchange) readResource(ctx context.Context) error {
	s, err := x.routeResource(ctx, x.request.Body.Text("uri"))
	if err != nil {
		return err
	}
	return x.relay(ctx, s, x.request.Body)
}

func (x *exchange) complete(ctx context.Context) error {
	params := x.request.Body
	ref := params.Object("ref")
	if ref.Text("type") != "ref/prompt" {
		s, err := x.routeResource(ctx, ref.Text("uri"))
		if err != nil {
			return err
		}
		return x.relay(ctx, s, params)
	}
	r, ref, err := x.routePrompt(ctx, ref)
	if err != nil {
		return err
	}
	return x.relay(ctx, r.stock, params.With("ref", ref.Raw()))
}

// isReserved reports whether a method is unfit to be passed on as a server's own extension. It could
// run a tool unjudged, or reach past its client into a shared connection, as a cancel with an id would.
func isReserved(method string) bool {
	method = strings.ToLower(strings.TrimSpace(method))
	namespace, _, _ := strings.Cut(method, "/")
	return sessionMethods[method] != nil || statelessMethods[method] != nil ||
		slices.Contains([]string{"tools", "tasks", "logging", "notifications", "holdfast"}, namespace)
}

// relayExtension passes on a method that only the one server knows.
func (x *exchange) relayExtension(ctx context.Context) error {
	r, found := x.route(ctx, "", nil)
	if !found {
		return x.methodNotFound()
	}
	if r.err != nil {
		return r.err
	}
	return x.relay(ctx, r.stock, x.request.Body)
}

func (x *exchange) methodNotFound() error {
	return wire.Errorf(wire.CodeMethodNotFound, "Method not found: %.100s", x.request.Method)
}
