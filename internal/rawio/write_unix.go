//go:build unix && !linux

package rawio

import "syscall"

// Write is write(2).
func Write(fd uintptr, data []byte) (int, error) { return syscall.Write(int(fd), data) }
