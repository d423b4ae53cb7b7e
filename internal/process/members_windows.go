package process

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

var getProcessMemoryInfo = windows.NewLazySystemDLL("kernel32.dll").NewProc("K32GetProcessMemoryInfo")

// memoryCounters is PROCESS_MEMORY_COUNTERS.
type memoryCounters struct {
	_              [2]uint32
	_              uintptr
	workingSetSize uintptr
	_              [6]uintptr
}

// Memory is the working set in bytes of the process pid, or 0 if that cannot be read.
func Memory(pid int) uint64 {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid)) //nolint:gosec // ids have 32 bits
	if err != nil {
		return 0
	}
	defer closeHandles(process)
	var counters memoryCounters
	_, _, _ = getProcessMemoryInfo.Call(uintptr(process), uintptr(unsafe.Pointer(&counters)), unsafe.Sizeof(counters))
	return uint64(counters.workingSetSize)
}
