// Package gateway serves MCP servers, and Go functions as tools, to clients of
// every revision, as an http.Handler.
//
// A request passes down once: the guard says who sent it, its session or its
// own metadata say what the client can do, the router picks a server, and the
// pool sends it. A quick answer comes straight back. Any other call becomes a
// stored log, which is shown to the client as a resumable stream, as rounds of
// input_required, or as a task.
//
// The package keeps the guarantees Truthful, Faithful, Apart and Kept, and
// stands on package pool for At most once, Comes back and Nothing left.
package gateway
