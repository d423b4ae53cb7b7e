package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wait"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	listTimeout = 30 * time.Second
	// listGrace is how long a server's tools wait for its other lists.
	listGrace = 2 * time.Second
	// listPause spaces the listings of a server that announces changes without end.
	listPause = 100 * time.Millisecond
	// A listing that failed is tried again at a distance that doubles between these.
	firstListRetry = 5 * time.Second
	lastListRetry  = 10 * time.Minute
)

// list describes one of the four lists of a server.
type list struct {
	method, member string
	capability     string
	nameKey        string
	items          func(*Catalog) (*[]Item, *Hint)
}

const toolList = 0

var lists = [...]list{
	toolList: {"tools/list", "tools", "tools", "name", func(c *Catalog) (*[]Item, *Hint) { return &c.Tools, &c.Hints.Tools }},
	{"prompts/list", "prompts", "prompts", "name", func(c *Catalog) (*[]Item, *Hint) { return &c.Prompts, &c.Hints.Prompts }},
	{"resources/list", "resources", "resources", "uri", func(c *Catalog) (*[]Item, *Hint) { return &c.Resources, &c.Hints.Resources }},
	{"resources/templates/list", "resourceTemplates", "resources", "uriTemplate", func(c *Catalog) (*[]Item, *Hint) { return &c.Templates, &c.Hints.Templates }},
}

// listed is one list as it was fetched.
type listed struct {
	items   []Item
	hint    Hint
	dropped []string
	err     error // errPending until it has been
}

var errPending = errors.New("no answer yet")

// watchLists reads the server's catalogue at its start, and again whenever it announces a change.
func (in *instance) watchLists(ctx context.Context) {
	retry := firstListRetry
	for {
		var again <-chan time.Time
		if in.refresh(ctx) {
			retry = firstListRetry
		} else {
			again, retry = time.After(retry), min(2*retry, lastListRetry)
		}
		if !wait.Sleep(ctx, listPause) {
			return
		}
		select {
		case <-in.listsStale:
		case <-again:
		case <-ctx.Done():
			return
		}
	}
}

// refresh fetches the lists side by side, publishes them, and reports whether all were read.
func (in *instance) refresh(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	p := in.connection.pool
	p.mu.Lock()
	in.listings++
	p.mu.Unlock()

	type arrival struct {
		index int
		listed
	}
	var results [len(lists)]listed
	arrivals := make(chan arrival)
	for i, l := range lists {
		results[i].err = errPending
		go func() { arrivals <- arrival{i, in.fetch(ctx, l)} }()
	}
	var grace <-chan time.Time
	for pending := len(lists); pending > 0; {
		select {
		case a := <-arrivals:
			results[a.index] = a.listed
			if pending--; a.index == toolList {
				grace = time.After(listGrace)
			}
		case <-grace:
			in.publish(results, false)
		}
	}
	if wait.IsClosed(in.done) || errors.Is(ctx.Err(), context.Canceled) {
		return false
	}
	in.publish(results, true)
	return !slices.ContainsFunc(results[:], func(l listed) bool { return l.err != nil })
}

func (in *instance) fetch(ctx context.Context, l list) listed {
	result := listed{hint: Hint{CacheScope: "private"}}
	// Some servers have tools without declaring them, so those are asked for in any case.
	declared := in.declares(l.capability)
	if !declared && l.member != "tools" {
		return result
	}
	listing, err := in.conn.List(ctx, l.method, l.member)
	if refusal, ok := errors.AsType[*client.ServerError](err); ok && (!declared || refusal.Code == wire.CodeMethodNotFound) {
		return result
	} else if err != nil {
		result.err = in.connection.recipe.secrets.maskError(fmt.Errorf("%s failed: %w", l.method, err))
		return result
	}
	if wire.Unmarshal(listing.First.Get("ttlMs"), &result.hint.TTLMs) != nil || result.hint.TTLMs < 0 {
		result.hint.TTLMs = 0
	}
	if listing.First.Text("cacheScope") == "public" {
		result.hint.CacheScope = "public"
	}
	result.items, result.dropped = l.parse(listing.Items)
	if listing.Skipped > 0 {
		result.dropped = append(result.dropped, fmt.Sprintf("entries that are not objects were dropped from %s (%d)", l.method, listing.Skipped))
	}
	return result
}

func (in *instance) declares(capability string) bool {
	capabilities, _ := wire.ParseObject(in.info.Capabilities)
	return capabilities.Get(capability).Kind() == '{'
}

// publish makes the fetched lists the connection's catalogue. One that could not be read keeps its
// last content; if that is the tools and they have none, there is no catalogue.
func (in *instance) publish(results [len(lists)]listed, complete bool) {
	c, p := in.connection, in.connection.pool
	p.mu.Lock()
	previous, first := c.catalog, !in.listed
	if c.provisional {
		previous = nil
	}
	p.mu.Unlock()

	catalog, listErr := previous, results[toolList].err
	if previous != nil || listErr == nil {
		catalog, listErr = in.assemble(results, previous), nil
		if !catalog.equal(previous) {
			for _, note := range catalog.Dropped {
				in.log("holdfast: " + note)
			}
		}
		// What a session has made of its own server is not what the next session will find.
		if complete && (in.key.session == "" || first) {
			catalog = p.cache.store(c.cacheKey(in.key), catalog, c.recipe.secrets)
		}
	}

	p.mu.Lock()
	defer p.unlock()
	if c.live != in {
		return
	}
	in.published, in.listed = in.listings, in.listed || complete
	if listErr != nil {
		listErr = fmt.Errorf("server %q: %w", c.name, listErr)
	}
	in.listErr, c.provisional = listErr, false
	if !catalog.equal(c.catalog) {
		c.catalog = catalog
	}
	c.unsettle()
	c.eased()
}

func (in *instance) assemble(results [len(lists)]listed, previous *Catalog) *Catalog {
	catalog := &Catalog{Server: in.info}
	for i, l := range lists {
		items, hint := l.items(catalog)
		result := results[i]
		*items, *hint = result.items, result.hint
		if result.err != nil && previous != nil {
			lastItems, lastHint := l.items(previous)
			*items, *hint = *lastItems, *lastHint
		}
		if result.err != nil && !errors.Is(result.err, errPending) {
			result.dropped = []string{fmt.Sprintf("%.300v", result.err)}
		}
		for _, note := range result.dropped {
			catalog.Dropped = append(catalog.Dropped, in.connection.recipe.secrets.mask(note))
		}
	}
	catalog.indexTools()
	return catalog
}
