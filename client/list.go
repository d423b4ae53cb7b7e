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
	// Items holds the entries that are objects.
	Items []Object
	// Skipped counts those that are not.
	Skipped int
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
		items := page.Body.Get(name)
		if pages[string(items)] { // the server ignores the cursor
			return &listing, nil
		}
		objects, skipped, err := wire.ParseObjects(items)
		if err != nil {
			return nil, fmt.Errorf("the %s in the server's answer to %s are not a list", name, method)
		}
		listing.Items, listing.Skipped = append(listing.Items, objects...), listing.Skipped+skipped
		pages[string(items)] = len(objects)+skipped > 0 // empty pages are all alike
		cursor := page.Body.Text("nextCursor")
		if cursor == "" || cursors[cursor] {
			return &listing, nil
		}
		cursors[cursor], params = true, member("cursor", page.Body.Get("nextCursor"))
	}
	return nil, fmt.Errorf("the server's %s has more than %d pages or %d MiB", method, maxPages, maxListingBytes>>20)
}
