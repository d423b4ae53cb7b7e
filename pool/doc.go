// Package pool shares, supervises and restarts MCP servers, and decides what became of each call.
//
// A program makes one [Pool] and runs it. It gives each conversation or client a [View], which has
// its own servers, trust, filters and permission hook. Views whose principal and recipe are equal
// share one connection. A server starts on first use, is restarted when it fails, and stops when it
// has been idle or its last view has closed.
//
// An agent host calls [View.Prepare] before each model request, and [View.CallTool] for each tool
// that the model picks. A relay uses [View.Catalog] and [View.Start].
//
// # Guarantees
//
//   - At most once. A tool call is sent again only if it provably did not run, or if the operator
//     listed the tool as idempotent.
//   - Truthful. A call that is not cancelled ends in the server's own reply, or in a
//     [client.OutcomeError] that says whether it may have run.
//   - Comes back. A server that can start again serves the next call, so callers need no retry logic.
//   - Apart. Principals share no connection unless the server is [ShareAll], and a view receives only
//     the logs and resource updates that it asked for.
//   - Nothing left. A replacement never starts while its predecessor's process group lives, and
//     [Pool.Run] returns once every process has ended.
//
// All methods are safe for concurrent use, except that one [Call] has one reader at a time.
// The pool never holds a lock while it runs a callback.
package pool
