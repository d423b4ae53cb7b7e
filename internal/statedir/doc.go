// Package statedir is the folder where holdfast keeps its state, with the lock
// that gives it to one gateway and the socket that reaches that gateway.
//
// Whoever can connect to the socket acts as the gateway's owner, so the socket
// always lies in a folder that no other user can enter.
package statedir
