package survivor

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// processes returns what can be read of this user's processes.
func processes() map[int]process {
	all := map[int]process{}
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Getuid())
	for _, info := range infos {
		pid := int(info.Proc.P_pid)
		words, _ := unix.SysctlRaw("kern.procargs2", pid) // the arguments, then the environment
		all[pid] = process{
			parent: int(info.Eproc.Ppid),
			group:  int(info.Eproc.Pgid),
			name:   unix.ByteSliceToString(info.Proc.P_comm[:]),
			env:    strings.Split(string(words), "\x00"),
		}
	}
	return all
}
