//go:build unix

package daemon

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// startDetached starts a process in a session of its own, out of reach of the client's terminal and group.
func startDetached(command func() *exec.Cmd) (*os.Process, error) {
	keepDescriptors()
	cmd := command()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err := cmd.Start()
	return cmd.Process, err
}

// keepDescriptors keeps from the child whatever this process inherited: a client
// may wait for the end of a pipe that it leaked.
func keepDescriptors() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
}
