//go:build !linux

package rawio

import (
	"io"
	"net"
	"os"
)

// Listener returns l.
func Listener(l net.Listener) net.Listener { return l }

// Reader returns f.
func Reader(f *os.File) io.Reader { return f }
