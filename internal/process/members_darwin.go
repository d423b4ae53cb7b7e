package process

import (
	"context"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	bytesInPipe = 0x4004667f // FIONREAD in sys/filio.h
	zombie      = 5          // SZOMB in sys/proc.h
)

// Memory is the resident size in bytes of the group that pid leads, or 0 if that cannot be read.
func Memory(pid int) uint64 {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// The kernel tells a process's size only through libproc, which needs cgo.
	out, _ := exec.CommandContext(ctx, "/bin/ps", "-o", "rss=", "-g", strconv.Itoa(pid)).Output()
	var total uint64
	for field := range strings.FieldsSeq(string(out)) {
		kib, _ := strconv.ParseUint(field, 10, 64)
		total += kib << 10
	}
	return total
}

// hasLivingMember says yes when it cannot tell.
func hasLivingMember(group int) bool {
	members, err := unix.SysctlKinfoProcSlice("kern.proc.pgrp", group)
	return err != nil || slices.ContainsFunc(members, func(m unix.KinfoProc) bool { return m.Proc.P_stat != zombie })
}
