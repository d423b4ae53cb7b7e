package pool

import (
	"cmp"
	"maps"
	"slices"

	"github.com/holdfast-mcp/holdfast/client"
)

// noteEra remembers that a recipe speaks one era only, or with zero forgets it.
func (p *Pool) noteEra(r recipe, era client.Era) {
	p.cache.rememberEra(r.shelf, era)
	p.later(func() { p.cache.saveEra(r.shelf, era) })
}

// moveToEra records that the server speaks one era only, so that views of both share a connection.
// It returns false if that is to be another one, which is already at work.
func (c *connection) moveToEra(era client.Era) bool {
	p := c.pool
	p.noteEra(c.recipe, era)

	k := c.key
	k.era = era
	twin := p.connections[k]
	if twin != nil && twin.supervised {
		c.dissolve()
		c.rest(ReasonBusy)
		return false
	}
	delete(p.connections, c.key)
	c.key = k
	p.connections[k] = c
	if twin != nil {
		c.catalog = cmp.Or(c.catalog, twin.catalog)
		twin.dissolve()
	}
	return true
}

// dissolve moves the connection's views to wherever their keys now lead.
func (c *connection) dissolve() {
	for _, l := range slices.Collect(maps.Keys(c.links)) {
		for _, v := range slices.Collect(maps.Keys(l.views)) {
			v.rebind(l)
		}
	}
}
