// Package daemon is the process around a gateway: it owns the state folder,
// listens on the user's socket and perhaps on TCP, follows the config file, and
// gives each shim the servers of its folder and environment.
//
// `holdfast serve` runs one in the foreground. A shim or a command that finds
// none starts one in the background with [Connect]; that one opens no port,
// and exits when long unused or when `serve` wants the folder.
package daemon
