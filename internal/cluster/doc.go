// Package cluster runs each connection that can hold state on one replica, its
// home, and lets the others reach it.
//
// The first replica to need a connection claims it in the store. Any other gets
// a tunnel to the home in its place, which the home relays to its own pool. To
// the pool at the far end that is a connection like any other, so catalogues,
// notifications and repeats need no second implementation, and the replica that
// received a call goes on owning it.
//
// For At most once, a tunnel delivers bytes in order and once, or breaks. For
// Truthful, a write reports as written all that may have arrived, and the
// home's outcomes come back as outcomes. For Faithful, messages are relayed as
// they are. For Apart, the home names the call that each question belongs to.
// For Comes back, a dead replica's claim goes to the next that needs it.
package cluster
