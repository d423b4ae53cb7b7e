// Package shim is what a client starts in place of a stdio server. It passes
// the client's messages to the daemon and back, and remembers just enough of
// the conversation to carry it over to the next daemon.
//
// When a daemon goes, the shim keeps three guarantees. Comes back: the client's
// pipes stay open, and the next daemon is given the handshake, log level and
// subscriptions. At most once: a request is sent again only if it changes
// nothing, or provably never reached the daemon. Truthful: any other is
// answered "unknown".
package shim
