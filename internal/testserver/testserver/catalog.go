package main

import (
	"encoding/json/jsontext"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
)

func (s *server) definitions() (all []any) {
	for _, raw := range s.RawTools {
		all = append(all, jsontext.Value(raw))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.tools)) {
		all = append(all, object{
			"name": name, "description": "A tool for tests.", "inputSchema": object{"type": "object"},
			"annotations": object{"readOnlyHint": name == "lookup"},
		})
	}
	return all
}

func (s *server) listTools(r *request) {
	all := s.definitions()
	from, _ := strconv.Atoi(r.Params.Cursor) // 0 for none
	to := len(all)
	if s.PageSize > 0 {
		to = min(to, from+s.PageSize)
	}
	page := object{"tools": all[from:to]}
	if to < len(all) {
		page["nextCursor"] = strconv.Itoa(to)
	} else if s.LoopCursor {
		page["nextCursor"] = strconv.Itoa(from)
	}
	r.replyCacheable(page)
}

func (s *server) list(r *request, field string, item object) {
	if s.BrokenLists {
		r.fail(codeMethodNotFound, "method not found")
		return
	}
	r.replyCacheable(object{field: []object{item}})
}

func readResource(r *request) {
	switch uri := r.Params.URI; {
	case strings.HasPrefix(uri, testserver.ResourceURI):
		r.replyCacheable(object{"contents": []object{{"uri": uri, "text": "the text of " + uri}}})
	case r.stateless():
		r.fail(codeInvalidParams, "resource not found")
	default:
		r.fail(codeResourceNotFound, "resource not found")
	}
}

// listen holds a stateless client's subscription open.
func (s *server) listen(r *request) {
	s.listeners.Store(r, nil)
	defer s.listeners.Delete(r)
	r.publish("notifications/subscriptions/acknowledged", object{"notifications": r.Params.Notifications})
	<-r.ctx.Done()
}

func (r *request) publish(method string, params object) {
	params = maps.Clone(params)
	params["_meta"] = object{"io.modelcontextprotocol/subscriptionId": r.ID}
	r.notify(method, params)
}

// announce tells the clients of both eras who want to know that the tools changed or, given a URI, that resource.
func (s *server) announce(uri string) {
	method, params := "notifications/tools/list_changed", object{}
	if uri != "" {
		method, params = "notifications/resources/updated", object{"uri": uri}
	}
	for _, value := range s.sessions.Range {
		c := value.(*session)
		if stream := c.stream.Load(); stream != nil && c.initialized.Load() && (uri == "" || c.subscribed.Load()) {
			stream.notify(method, params)
		}
	}
	for key := range s.listeners.Range {
		r := key.(*request)
		if wants := r.Params.Notifications; uri == "" && wants.Tools || slices.Contains(wants.Resources, uri) {
			r.publish(method, params)
		}
	}
}
