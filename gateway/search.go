package gateway

import (
	"context"
	"fmt"
	"strings"

	"github.com/holdfast-mcp/holdfast/internal/search"
	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// searchTools is the whole list of tools under Config.ToolSearch.
const searchTools = `[{
"name": "search_tools",
"description": "Find tools for a job. Returns the best matches with their input schemas. Run one with call_tool.",
"inputSchema": {"type": "object", "required": ["query"], "properties": {
"query": {"type": "string", "description": "Words for what you want to do, such as 'create github issue'."},
"limit": {"type": "integer", "minimum": 1, "maximum": 50, "default": 10, "description": "How many tools to return."}}},
"annotations": {"readOnlyHint": true}
},{
"name": "call_tool",
"description": "Run a tool that search_tools has found.",
"inputSchema": {"type": "object", "required": ["name"], "properties": {
"name": {"type": "string", "description": "The tool's name, exactly as search_tools gave it."},
"arguments": {"type": "object", "description": "Arguments that fit the tool's input schema."}}}
}]`

const (
	usualHits    = 10
	mostHits     = 50
	longestQuery = 4 << 10
)

func (x *exchange) searching() bool { return x.peer.only == "" && x.g.config.Load().ToolSearch }

// unwrapCall turns the params of call_tool into those of the call that it stands for.
func unwrapCall(params wire.Object) wire.Object {
	inner := params.Object("arguments")
	params = params.With("name", wire.Quote(inner.Text("name"))).Without("arguments")
	if arguments := inner.Get("arguments"); arguments != nil {
		params = params.With("arguments", arguments)
	}
	return params
}

func (x *exchange) searchTools(ctx context.Context) error {
	var asked struct {
		Query string `json:"query"`
		Limit int    `json:"limit"`
	}
	if err := wire.Unmarshal(x.request.Body.Get("arguments"), &asked); err != nil || asked.Query == "" || len(asked.Query) > longestQuery {
		return x.result(toolFailure(fmt.Sprintf("search_tools needs a query: a string of 1 to %d bytes. Its limit, if any, is a whole number.", longestQuery)))
	}
	if asked.Limit <= 0 {
		asked.Limit = usualHits
	}

	var offered []stock
	var indexes []*search.Index
	for _, s := range x.stocks(ctx) {
		if s.listed {
			offered, indexes = append(offered, s), append(indexes, x.g.shelves.of(s.server, s.catalog).index(s))
		}
	}
	hits := search.Best(indexes, asked.Query, min(asked.Limit, mostHits), func(hit search.Hit) bool {
		s := offered[hit.Index]
		return x.principal.MayUse(s.server, s.catalog.Tools[hit.Document].Name)
	})
	tools := make([]wire.Object, len(hits))
	for i, hit := range hits {
		s := offered[hit.Index]
		tools[i] = x.g.shelves.of(s.server, s.catalog).define(s.server, s.catalog.Tools[hit.Document], x.audience(toolList))
	}
	return x.result(structuredResult(wire.Marshal(map[string]any{"tools": tools})))
}

// index is built on the first search.
func (s *shelf) index(of stock) *search.Index {
	s.indexing.Do(func() {
		documents := make([]search.Document, len(of.catalog.Tools))
		for i, tool := range of.catalog.Tools {
			documents[i] = document(of.server, tool)
		}
		s.searchable = search.NewIndex(documents)
	})
	return s.searchable
}

func document(server string, tool pool.Item) search.Document {
	var parameters []string
	properties := tool.Definition.Object("inputSchema").Object("properties")
	for _, property := range properties {
		schema, _ := wire.ParseObject(property.Value) // a schema may also be true or false
		parameters = append(parameters, property.Name, schema.Text("description"))
	}
	return search.Document{
		Name:        tool.Name,
		Description: server + " " + tool.Definition.Text("title") + " " + tool.Definition.Text("description"),
		Parameters:  strings.Join(parameters, " "),
	}
}
