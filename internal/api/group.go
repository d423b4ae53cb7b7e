package api

import (
	"context"
	"iter"
	"net/http"
	"net/url"

	"github.com/holdfast-mcp/holdfast/pool"
)

// GroupsPath is where the daemon's socket serves [Groups].
const GroupsPath = "/groups/"

// Groups acts on all the streams whose [Attachment] has one Group, such as the shims of an editor's
// session. A group needs no making: one that has no streams yet is empty.
type Groups interface {
	// WatchGroup yields the events of the group's connections until ctx ends.
	// The first watcher also gets those from before it came.
	WatchGroup(ctx context.Context, group string) iter.Seq[pool.Event]
	// PrepareGroup recovers the group's connections, as [pool.View.Prepare] does.
	PrepareGroup(ctx context.Context, group string) error
	// ReleaseGroup ends the group's streams, and stops the servers that only they use.
	ReleaseGroup(ctx context.Context, group string) error
}

// NewGroupsHandler serves [GroupsPath].
func NewGroupsHandler(groups Groups) http.Handler {
	action := func(act func(context.Context, string) error) endpoint {
		return func(r *http.Request) (any, error) { return done, act(r.Context(), r.PathValue("group")) }
	}
	mux := http.NewServeMux()
	mux.Handle("POST "+GroupsPath+"{group}/prepare", action(groups.PrepareGroup))
	mux.Handle("POST "+GroupsPath+"{group}/release", action(groups.ReleaseGroup))
	mux.HandleFunc("GET "+GroupsPath+"{group}/events", func(w http.ResponseWriter, r *http.Request) {
		serveFeed(w, groups.WatchGroup(r.Context(), r.PathValue("group")))
	})
	return mux
}

// WatchGroup opens a feed of a group's events. The caller must range over it.
func (c *Client) WatchGroup(ctx context.Context, group string) (iter.Seq2[pool.Event, error], error) {
	return c.feed[pool.Event](ctx, groupPath(group, "events"))
}

// PrepareGroup returns once a group's connections have recovered, or have had a few seconds to.
func (c *Client) PrepareGroup(ctx context.Context, group string) error {
	return c.post(ctx, groupPath(group, "prepare"))
}

// ReleaseGroup ends a group's streams, and stops the servers that only they use.
func (c *Client) ReleaseGroup(ctx context.Context, group string) error {
	return c.post(ctx, groupPath(group, "release"))
}

func groupPath(group, action string) string { return GroupsPath + url.PathEscape(group) + "/" + action }
