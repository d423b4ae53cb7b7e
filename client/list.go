package client

import (
	"context"
	"fmt"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// A listing stops at these, so that a server cannot page for ever.
const (
	maxPages        = 10_000
	maxListingBytes = 256 << 20
)

// Listing is all the pages of one of a server's lists.
type Listing struct {
	// Items holds the entries that are objects; any other is left out.
	Items []Object
	// First is the first page less its items and cursor. It has the cache hints, if any.
	First Object
}

// List reads every page of a list, such as "tools/list", whose items are in the
// result's member of that name, such as "tools". A cursor or a page that comes a second time ends the list.
func (c *Conn) List(ctx context.Context, method, name string) (*Listing, error) {
	var (
		listing Listing
		params  Object
		size    int
		cursors = map[string]bool{}
		pages   = map[string]bool{}
	)
	for len(cursors) < maxPages && size < maxListingBytes {
		page, err := c.ask(ctx, method, params)
		if err != nil {
			return nil, err
		}
		size += page.Size()
		if params == nil {
			listing.First = page.Body.Without(name, "nextCursor")
		}
		items, before := page.Body.Get(name), len(listing.Items)
		if pages[string(items)] { // the server ignores the cursor
			return &listing, nil
		}
		if err := listing.add(items); err != nil {
			return nil, fmt.Errorf("the %s in the server's answer to %s are not a list", name, method)
		}
		pages[string(items)] = len(listing.Items) > before // empty pages are all alike
		cursor := page.Body.Text("nextCursor")
		if cursor == "" || cursors[cursor] {
			return &listing, nil
		}
		cursors[cursor], params = true, member("cursor", page.Body.Get("nextCursor"))
	}
	return nil, fmt.Errorf("the server's %s has more than %d pages or %d MiB", method, maxPages, maxListingBytes>>20)
}

func (l *Listing) add(items Raw) error {
	var values []Raw
	if items != nil {
		if err := wire.Unmarshal(items, &values); err != nil {
			return err
		}
	}
	for _, value := range values {
		if item, err := wire.ParseObject(value); err == nil {
			l.Items = append(l.Items, item)
		}
	}
	return nil
}
