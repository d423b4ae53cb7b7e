package pool

import (
	"context"
	"iter"
	"maps"
	"slices"
)

// Children returns the open views that [View.Child] has made of this one, in no order.
func (v *View) Children() []*View {
	v.pool.mu.Lock()
	defer v.pool.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(v.children)), func(child *View) bool { return child.closed })
}

// WatchFamily is [View.Watch] for this view and all its descendants, present and future.
// An event that concerns several of them comes once.
func (v *View) WatchFamily(ctx context.Context) iter.Seq[Event] {
	return v.pool.watch(ctx, v.familyConcernedBy)
}

func (v *View) familyConcernedBy(server string, c *connection) bool {
	for child := range v.children {
		if child.familyConcernedBy(server, c) {
			return true
		}
	}
	return v.concernedBy(server, c)
}
