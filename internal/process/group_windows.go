package process

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode/utf16"
	"unsafe"

	"golang.org/x/sys/windows"
)

// jobListAttribute is PROC_THREAD_ATTRIBUTE_JOB_LIST. It puts a process in a job as it is created, so there is no
// moment at which it, or a child of it, is outside.
const jobListAttribute = 0x0002000D

// group is a job object that the kernel ends when its handle, which only this program holds, is closed.
type group struct {
	id     int
	job    windows.Handle
	leader windows.Handle
}

// jobAccounting is JOBOBJECT_BASIC_ACCOUNTING_INFORMATION.
type jobAccounting struct {
	_               [4]int64
	_               [2]uint32
	activeProcesses uint32
	_               uint32
}

func startGroup(spec Spec, child streams) (*group, error) {
	job, err := newJob()
	if err != nil {
		return nil, fmt.Errorf("cannot make a job object for %s: %w", spec.Command, err)
	}
	info, err := createProcess(spec, child, job)
	if err != nil {
		closeHandles(job)
		return nil, fmt.Errorf("cannot start %s: %w", spec.Command, err)
	}
	closeHandles(info.Thread)
	return &group{id: int(info.ProcessId), job: job, leader: info.Process}, nil
}

func newJob() (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	limits := pinned[windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION]()
	defer limits.unpin()
	limits.value.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, limits.address(), limits.size()); err != nil {
		closeHandles(job)
		return 0, err
	}
	return job, nil
}

func createProcess(spec Spec, child streams, job windows.Handle) (info windows.ProcessInformation, err error) {
	program, line, err := commandLine(spec)
	if err != nil {
		return info, err
	}
	programText, programErr := windows.UTF16PtrFromString(program)
	lineText, lineErr := windows.UTF16PtrFromString(line)
	dirText, dirErr := windows.UTF16PtrFromString(spec.Dir)
	environment, environmentErr := environmentBlock(spec.Env)
	handles, handlesErr := inheritable(child.stdin, child.stdout, child.stderr)
	defer closeHandles(handles...)
	if err := errors.Join(programErr, lineErr, dirErr, environmentErr, handlesErr); err != nil {
		return info, err
	}

	attributes, err := windows.NewProcThreadAttributeList(2)
	if err != nil {
		return info, err
	}
	defer attributes.Delete()
	const handleSize = unsafe.Sizeof(job)
	if err := errors.Join(
		attributes.Update(windows.PROC_THREAD_ATTRIBUTE_HANDLE_LIST, unsafe.Pointer(&handles[0]), uintptr(len(handles))*handleSize),
		attributes.Update(jobListAttribute, unsafe.Pointer(&job), handleSize),
	); err != nil {
		return info, err
	}

	startup := windows.StartupInfoEx{ProcThreadAttributeList: attributes.List()}
	startup.Cb = uint32(unsafe.Sizeof(startup))
	startup.Flags = windows.STARTF_USESTDHANDLES
	startup.StdInput, startup.StdOutput, startup.StdErr = handles[0], handles[1], handles[2]
	const flags = windows.CREATE_UNICODE_ENVIRONMENT | windows.EXTENDED_STARTUPINFO_PRESENT | windows.CREATE_NO_WINDOW
	err = windows.CreateProcess(programText, lineText, nil, nil, true, flags, &environment[0], dirText, &startup.StartupInfo, &info)
	return info, err
}

func commandLine(spec Spec) (program, line string, err error) {
	if !isBatchFile(spec.Command) {
		return spec.Command, windows.ComposeCommandLine(append([]string{spec.Command}, spec.Args...)), nil
	}
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return "", "", err
	}
	line, err = batchCommandLine(spec.Command, spec.Args)
	return filepath.Join(system, "cmd.exe"), line, err
}

// environmentBlock is sorted, as Windows requires, and has SYSTEMROOT, without which few programs can open a socket.
func environmentBlock(env []string) ([]uint16, error) {
	entries := map[string]string{}
	for _, entry := range append([]string{"SYSTEMROOT=" + os.Getenv("SYSTEMROOT")}, env...) {
		if entry == "" || strings.ContainsRune(entry, 0) {
			return nil, errors.New("an environment variable is empty or holds a NUL byte")
		}
		name, _, _ := strings.Cut(entry[1:], "=") // the first character may itself be "="
		entries[strings.ToUpper(entry[:1]+name)] = entry
	}
	var block []uint16
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		block = append(block, utf16.Encode([]rune(entries[name]+"\x00"))...)
	}
	return append(block, 0), nil
}

// inheritable returns copies of the files' handles that a child can inherit. The caller closes them, even on an error.
func inheritable(files ...*os.File) (handles []windows.Handle, err error) {
	self := windows.CurrentProcess()
	for _, f := range files {
		var handle windows.Handle
		if err := windows.DuplicateHandle(self, windows.Handle(f.Fd()), self, &handle, 0, true, windows.DUPLICATE_SAME_ACCESS); err != nil {
			return handles, err
		}
		handles = append(handles, handle)
	}
	return handles, nil
}

func (g *group) waitForLeader() (status string) {
	var code uint32
	_, err := windows.WaitForSingleObject(g.leader, windows.INFINITE)
	if err = errors.Join(err, windows.GetExitCodeProcess(g.leader, &code)); err != nil {
		return err.Error()
	}
	return fmt.Sprint("exit status ", code)
}

// terminate does nothing: Windows has no SIGTERM, so the time for it is more time to notice the end of stdin.
func (*group) terminate() {}

func (g *group) kill() {
	_ = windows.TerminateJobObject(g.job, 1) // whether it worked shows in empty
}

func (g *group) empty() bool {
	accounting := pinned[jobAccounting]()
	defer accounting.unpin()
	err := windows.QueryInformationJobObject(g.job, windows.JobObjectBasicAccountingInformation, accounting.address(), accounting.size(), nil)
	return err == nil && accounting.value.activeProcesses == 0
}

func (g *group) release() { closeHandles(g.leader, g.job) }

func closeHandles(handles ...windows.Handle) {
	for _, handle := range handles {
		_ = windows.CloseHandle(handle) // fails only for a handle that is not open
	}
}

// argument is a structure for a system call that takes its address as a number, which the runtime cannot follow.
type argument[T any] struct {
	value  *T
	pinner runtime.Pinner
}

func pinned[T any]() *argument[T] {
	a := &argument[T]{value: new(T)}
	a.pinner.Pin(a.value)
	return a
}

func (a *argument[T]) address() uintptr { return uintptr(unsafe.Pointer(a.value)) }

func (a *argument[T]) size() uint32 { return uint32(unsafe.Sizeof(*a.value)) } //nolint:gosec // the structures are small

func (a *argument[T]) unpin() { a.pinner.Unpin() }
