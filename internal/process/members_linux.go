package process

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// bytesInPipe is the request that other systems call FIONREAD.
const bytesInPipe = unix.TIOCINQ

// Positions in /proc/PID/stat, counted from the field after the command's name. See proc_pid_stat(5).
const (
	stateField    = 0
	threadsField  = 17
	residentField = 21
)

// member is one process of a group.
type member struct {
	living        bool
	residentPages uint64
}

// Memory is the resident size in bytes of the group that pid leads, or 0 if that cannot be read.
func Memory(pid int) uint64 {
	members, _ := membersOf(pid)
	var pages uint64
	for _, m := range members {
		pages += m.residentPages
	}
	return pages * uint64(os.Getpagesize()) //nolint:gosec // a page size is positive
}

// hasLivingMember says yes when it cannot tell.
func hasLivingMember(group int) bool {
	members, err := membersOf(group)
	return err != nil || slices.ContainsFunc(members, func(m member) bool { return m.living })
}

func membersOf(group int) ([]member, error) {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer proc.Close()
	names, err := proc.Readdirnames(0)
	var members []member
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil && groupOf(pid) == group {
			members = append(members, readMember(name))
		}
	}
	return members, err
}

func groupOf(pid int) int {
	group, _ := unix.Getpgid(pid) // -1 for a process that has just gone
	return group
}

func readMember(pid string) member {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if err != nil || len(fields) <= residentField {
		return member{living: true} // if it has just gone, the next search will not list it
	}
	pages, _ := strconv.ParseUint(fields[residentField], 10, 64)
	// A process shows as a zombie as soon as its first thread ends, while the others may still be reading.
	zombie := fields[stateField] == "Z" && fields[threadsField] == "1"
	return member{living: !zombie, residentPages: pages}
}
