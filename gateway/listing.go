package gateway

import (
	"context"
	"errors"

	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// A list is one of the four that a catalogue has.
type list struct {
	field string
	of    func(*pool.Catalog) ([]pool.Item, pool.Hint)
}

var (
	toolList     = &list{"tools", func(c *pool.Catalog) ([]pool.Item, pool.Hint) { return c.Tools, c.Hints.Tools }}
	promptList   = &list{"prompts", func(c *pool.Catalog) ([]pool.Item, pool.Hint) { return c.Prompts, c.Hints.Prompts }}
	resourceList = &list{"resources", func(c *pool.Catalog) ([]pool.Item, pool.Hint) { return c.Resources, c.Hints.Resources }}
	templateList = &list{"resourceTemplates", func(c *pool.Catalog) ([]pool.Item, pool.Hint) { return c.Templates, c.Hints.Templates }}

	lists = map[string]*list{
		"tools/list": toolList, "prompts/list": promptList, "resources/list": resourceList, "resources/templates/list": templateList,
	}
)

func (x *exchange) audience(of *list) audience {
	return audience{list: of, principal: x.principal, qualified: x.peer.only == "", stateless: x.peer.stateless()}
}

// list answers with everything on one page, since some clients read no other.
func (x *exchange) list(ctx context.Context) error {
	if x.request.Body.Text("cursor") != "" {
		return invalidParams("Invalid params: that cursor was not issued; lists have one page")
	}
	to := x.audience(lists[x.request.Method])
	if to.list == toolList && x.searching() {
		return x.result(wire.Object{{Name: "tools", Value: wire.Raw(searchTools)}})
	}
	var result wire.Object
	items := append(wire.Alloc(1), '[')
	defer func() { wire.Free(items) }()
	for _, s := range x.stocks(ctx) {
		// A lone server's failure is the answer. One that is merely slow will announce its list, and a disabled one has none.
		if s.err != nil && !to.qualified && !errors.Is(s.err, context.DeadlineExceeded) && !errors.Is(s.err, pool.ErrDisabled) {
			return s.err
		}
		if !s.listed || x.hides(s) {
			continue
		}
		page := x.g.shelves.of(s.server, s.catalog).page(s.server, s.catalog, to)
		if items = wire.Grow(items, len(page)+len(",]")); len(items) > 1 && len(page) > 0 {
			items = append(items, ',')
		}
		items = append(items, page...)
		if _, hint := to.list.of(s.catalog); !to.qualified && to.stateless && hint.CacheScope != "" {
			result = wire.Object{{Name: "ttlMs", Value: wire.Marshal(hint.TTLMs)}, {Name: "cacheScope", Value: wire.Quote(hint.CacheScope)}}
		}
	}
	items = append(items, ']')
	return x.result(result.With(to.list.field, items))
}
