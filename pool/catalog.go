package pool

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// Catalog is what a server offers, less the tools that its [Server] filters out.
// It is shared between views, and must not be changed.
type Catalog struct {
	Server    client.ServerInfo
	Tools     []Item
	Prompts   []Item
	Resources []Item
	Templates []Item
	Hints     Hints
	// Dropped says what was left out because it was malformed or could not be listed.
	Dropped []string

	toolIndex map[string]int
}

// Item is a tool, prompt, resource or resource template.
type Item struct {
	// Name is the name, or for a resource its uri, or for a template its uriTemplate.
	Name string
	// Definition is the item as the server wrote it.
	Definition client.Object

	// The rest are for tools only.
	HeaderParams  []client.HeaderParam
	Idempotent    bool // the operator allows it to run again
	ReadOnlyHint  bool // the server claims that it changes nothing
	NeedsApproval bool

	idempotentHint bool
	sum            uint64 // of Definition
}

// Description returns what the server says of the item, or "".
func (i *Item) Description() string { return i.Definition.Text("description") }

// InputSchema returns the JSON Schema of a tool's arguments.
func (i *Item) InputSchema() client.Raw { return i.Definition.Get("inputSchema") }

// Hints are the server's advice on caching each of its lists.
type Hints struct {
	Tools     Hint `json:"tools"`
	Prompts   Hint `json:"prompts"`
	Resources Hint `json:"resources"`
	Templates Hint `json:"templates"`
}

// Hint is the ttlMs and cacheScope of one list. The defaults are 0 and "private".
type Hint struct {
	TTLMs      int64  `json:"ttlMs"`
	CacheScope string `json:"cacheScope"`
}

// NewCatalog returns the catalogue of a server that has only these tools, and that no pool connects to.
func NewCatalog(server client.ServerInfo, tools []Item) *Catalog {
	c := &Catalog{Server: server, Tools: tools}
	c.indexTools()
	return c
}

// Tool returns the tool with that name, or nil.
func (c *Catalog) Tool(name string) *Item {
	if c == nil {
		return nil
	}
	if i, ok := c.toolIndex[name]; ok {
		return &c.Tools[i]
	}
	return nil
}

func (c *Catalog) indexTools() {
	c.toolIndex = make(map[string]int, len(c.Tools))
	for i, tool := range c.Tools {
		c.toolIndex[tool.Name] = i
	}
}

// under returns a server's own catalogue as the rules of s show it.
func (c *Catalog) under(s *Server) *Catalog {
	if c == nil || !s.filters() && !s.Hinted && len(s.Idempotent)+len(s.Approve) == 0 {
		return c
	}
	ruled := *c
	ruled.Tools = nil
	for _, tool := range c.Tools {
		if s.offers(tool.Name) {
			tool.Idempotent = wire.Match(s.Idempotent, tool.Name) || s.Hinted && (tool.ReadOnlyHint || tool.idempotentHint)
			tool.NeedsApproval = wire.Match(s.Approve, tool.Name)
			ruled.Tools = append(ruled.Tools, tool)
		}
	}
	ruled.indexTools()
	return &ruled
}

func (s *Server) filters() bool { return len(s.IncludeTools)+len(s.ExcludeTools) > 0 }

func (s *Server) offers(tool string) bool {
	return (len(s.IncludeTools) == 0 || wire.Match(s.IncludeTools, tool)) && !wire.Match(s.ExcludeTools, tool)
}

var sumSeed = maphash.MakeSeed()

// fingerprint ignores order, since some servers list in another one each time.
func fingerprint(items []Item) (sum uint64) {
	for i := range items {
		sum += items[i].sum
	}
	return sum
}

// changes returns the notifications that announce the step from one catalogue to the next.
// Nil stands for an empty one.
func changes(from, to *Catalog) (methods []string) {
	if from == to {
		return nil
	}
	var empty Catalog
	if from == nil {
		from = &empty
	}
	if to == nil {
		to = &empty
	}
	differ := func(a, b []Item) bool { return fingerprint(a) != fingerprint(b) }
	if differ(from.Tools, to.Tools) {
		methods = append(methods, wire.ToolsChanged)
	}
	if differ(from.Prompts, to.Prompts) {
		methods = append(methods, wire.PromptsChanged)
	}
	if differ(from.Resources, to.Resources) || differ(from.Templates, to.Templates) {
		methods = append(methods, wire.ResourcesChanged)
	}
	return methods
}

func (c *Catalog) equal(other *Catalog) bool {
	if c == nil || other == nil {
		return c == other
	}
	a, b := c.Server, other.Server
	return len(changes(c, other)) == 0 && c.Hints == other.Hints && slices.Equal(c.Dropped, other.Dropped) &&
		a.Era == b.Era && a.Version == b.Version && a.Instructions == b.Instructions &&
		bytes.Equal(a.Capabilities, b.Capabilities) && bytes.Equal(a.Info, b.Info)
}
