// Package calls keeps the calls that outlive a connection: streams, tasks,
// keyed calls and calls held for approval.
//
// Such a call is a log in the store, with one owner. The owner is the replica
// that runs it, and the only one that writes: it pumps a [Runner] into the log,
// and others send it their cancels, answers and verdicts. Every write is a
// compare-and-swap on the log's end, so a replica that takes a call over fences
// the old owner by the very record that claims it.
//
// The package keeps these guarantees:
//
//   - At most once. An attempt is stored before it is launched, and an
//     idempotency key or the use of a ticket is synced before that. Only an
//     idempotent call is launched a second time.
//   - Truthful. Every log gets one ending. It is not_sent only if no attempt can
//     have reached a server.
//   - Kept. An entry marked Stored can be read on any replica, after any crash.
//   - Apart. Ids and tickets are random, and a foreign one looks like an unknown one.
//
// It knows no wire format: the gateway projects a log onto an event stream,
// onto input rounds, or onto a task.
package calls
