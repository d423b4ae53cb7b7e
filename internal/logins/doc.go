// Package logins holds the daemon's OAuth logins to remote servers, one for
// each principal and server, and decides where they are kept: on one machine in
// files sealed with a key from the system keyring, and among replicas in the
// store.
//
// It keeps the guarantees Apart, since no principal is given another's login,
// and Kept, since a login works after a restart and on every replica.
package logins
