package daemon

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// startDetached starts a process out of reach of the client's console, and of its job where that allows it.
func startDetached(command func() *exec.Cmd) (*os.Process, error) {
	start := func(flags uint32) (*os.Process, error) {
		cmd := command()
		cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: flags | windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP}
		err := cmd.Start()
		return cmd.Process, err
	}
	if process, err := start(windows.CREATE_BREAKAWAY_FROM_JOB); err == nil {
		return process, nil
	}
	return start(0)
}
