// Package client talks to one MCP server, of any revision, over stdio,
// Streamable HTTP, the old HTTP+SSE, or any stream of lines.
//
// [Connect] finds out which era the server speaks. [Conn.CallTool] calls a
// tool, and [Conn.Do] makes any request. Both run on an [Operation], which owns
// a request through all its rounds of input, and which can be driven by hand
// with [Conn.Start] and [Operation.Next]. A Conn does not restart its server:
// package pool does that.
//
// A call that outlasts its program becomes a task. [Conn.Watch] follows tasks by
// their ids, and a [Checkpoint] lets another process [Resume] such a watch.
//
// It keeps these guarantees:
//
//   - At most once. A request is sent again only with proof that it did not run:
//     a refused token, or a connection that died before it was written.
//   - Truthful. An operation ends in the server's own answer or in an
//     [OutcomeError], which is [NotSent] only with proof, and else [Unknown].
//   - Faithful. Parameters, results and errors are passed on as the bytes they
//     came in. Only ids, progress tokens and the eras' own _meta keys change.
//   - Apart. Progress goes to its own call. A question that names no call is
//     delivered only if its [Request.Owner] is certain, and else refused.
//   - Nothing left. No process in a server's group outlives its Conn, or this program.
package client
