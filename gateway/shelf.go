package gateway

import (
	"runtime"
	"sync"
	"weak"

	"github.com/holdfast-mcp/holdfast/internal/search"
	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// A shelf is what is derived from one catalogue, once for all its clients: qualified names and encoded lists.
type shelf struct {
	tools, prompts labels

	indexing   sync.Once
	searchable *search.Index

	mu    sync.Mutex
	pages map[audience][]byte
}

// labels map between a server's own names and the qualified ones.
type labels struct {
	qualified, own map[string]string
}

// An audience is all that makes one encoding of a list differ from another.
type audience struct {
	list      *list
	principal *Principal
	qualified bool
	stateless bool
}

// pagesPerShelf bounds the encodings that are kept of one catalogue.
const pagesPerShelf = 32

// shelves keeps each shelf for as long as the pool keeps its catalogue.
type shelves struct {
	byCatalog sync.Map // shelfKey → *shelf
}

type shelfKey struct {
	server  string
	catalog weak.Pointer[pool.Catalog]
}

func (s *shelves) of(server string, catalog *pool.Catalog) *shelf {
	key := shelfKey{server, weak.Make(catalog)}
	found, ok := s.byCatalog.Load(key)
	if !ok {
		made := &shelf{tools: label(server, catalog.Tools), prompts: label(server, catalog.Prompts)}
		if found, ok = s.byCatalog.LoadOrStore(key, made); !ok {
			runtime.AddCleanup(catalog, func(key shelfKey) { s.byCatalog.Delete(key) }, key)
		}
	}
	return found.(*shelf)
}

// label gives every item a name of its own. One that needs no altering is never displaced by one that does.
func label(server string, items []pool.Item) labels {
	l := labels{make(map[string]string, len(items)), make(map[string]string, len(items))}
	for _, altered := range []bool{false, true} {
		for _, item := range items {
			name := qualify(server, item.Name)
			if altered == (name == server+separator+item.Name) {
				continue
			}
			for salted := item.Name; l.own[name] != ""; name = qualify(server, salted) {
				salted += "'"
			}
			l.qualified[item.Name], l.own[name] = name, item.Name
		}
	}
	return l
}

// page returns the items that an audience sees, encoded, with commas between.
func (s *shelf) page(server string, catalog *pool.Catalog, to audience) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	page, ok := s.pages[to]
	if ok {
		return page
	}
	items, _ := to.list.of(catalog)
	for _, item := range items {
		if definition := s.define(server, item, to); definition != nil {
			if len(page) > 0 {
				page = append(page, ',')
			}
			page = definition.Append(page)
		}
	}
	if len(s.pages) == 0 || len(s.pages) >= pagesPerShelf {
		s.pages = map[audience][]byte{}
	}
	s.pages[to] = page
	return page
}

// define returns an item as an audience sees it, or nil if it is hidden.
func (s *shelf) define(server string, item pool.Item, to audience) wire.Object {
	definition, names := item.Definition, s.prompts
	switch to.list {
	case toolList:
		if !to.principal.MayUse(server, item.Name) {
			return nil
		}
		if names = s.tools; !to.stateless {
			definition = toolForSession(definition)
		}
	case promptList:
	default:
		return definition
	}
	if to.qualified {
		return definition.With("name", wire.Quote(names.qualified[item.Name]))
	}
	return definition
}
