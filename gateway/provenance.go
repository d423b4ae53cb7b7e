package gateway

import (
	"regexp"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

var (
	anchorForm = regexp.MustCompile(`^[A-Za-z0-9_=:-]+$`)
	traceForm  = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-[0-9a-z-]*)?$`)
)

// readAnchor takes the caller's claim of a record that this call belongs to. An anonymous caller's is worth nothing.
func (x *exchange) readAnchor(j *job) error {
	claim := x.request.Meta.Get(wire.MetaParentAnchor)
	if claim == nil {
		return nil
	}
	anchor := wire.Unquote(claim)
	if len(anchor) < 8 || len(anchor) > 256 || !anchorForm.MatchString(anchor) {
		return invalidParams("Invalid params: %s must be 8 to 256 characters of A-Z, a-z, 0-9, _, =, : and -", wire.MetaParentAnchor)
	}
	if x.http == nil || x.g.options.Authenticator != nil || PrincipalOf(x.http.Context()) != nil {
		j.Call.Anchor = anchor
	}
	return nil
}

// readTrace takes the W3C trace context from _meta, or else from the headers.
func (x *exchange) readTrace(j *job) {
	parent, state := j.Meta.Text("traceparent"), j.Meta.Text("tracestate")
	if parent == "" && x.http != nil {
		parent, state = header(x.http, "Traceparent"), header(x.http, "Tracestate")
		if baggage := header(x.http, "Baggage"); baggage != "" {
			j.Meta = j.Meta.WithDefault("baggage", wire.Quote(baggage))
		}
	}
	if parent != "" && len(parent) <= 256 && traceForm.MatchString(parent) {
		j.Call.CallerTrace, j.Call.TraceParent, j.Call.TraceState = parent, parent, state
	}
}

func (j *job) tracedMeta() wire.Object {
	if j.Call.TraceParent == "" {
		return j.Meta
	}
	meta := j.Meta.With("traceparent", wire.Quote(j.Call.TraceParent))
	if j.Call.TraceState != "" {
		meta = meta.With("tracestate", wire.Quote(j.Call.TraceState))
	}
	return meta
}
