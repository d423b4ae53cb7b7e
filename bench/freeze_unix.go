//go:build unix

package main

import (
	"os"
	"syscall"
)

// freeze is the signal that stops a process without ending it.
var freeze os.Signal = syscall.SIGSTOP
