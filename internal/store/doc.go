// Package store is what replicas remember and how they talk: tables, logs,
// leases and messages on NATS JetStream, embedded or in an outside cluster.
//
// It keeps the guarantee Kept: a write that was acknowledged survives a killed
// process and is visible on every replica. For At most once it offers
// compare-and-swap on every row and log, which exactly one writer wins, even
// when acknowledgements are lost.
//
// Nothing is guessed. [ErrUnavailable] means that the store could not say, so a
// write may or may not have happened, and a replica is dead only once the
// revocation of its lease has been stored.
package store
