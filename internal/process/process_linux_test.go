package process

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestTheChildsEndsBlock(t *testing.T) {
	t.Parallel()
	p := shell(t, `exec cat`)
	for fd := range 3 {
		info, err := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%d", p.PID(), fd))
		if err != nil {
			t.Fatal(err)
		}
		_, rest, _ := strings.Cut(string(info), "flags:")
		if flags, err := strconv.ParseInt(strings.Fields(rest)[0], 8, 64); err != nil || flags&unix.O_NONBLOCK != 0 {
			t.Errorf("descriptor %d has the flags %o (%v)", fd, flags, err)
		}
	}
}

func TestAZombieIsNotALivingMember(t *testing.T) {
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), "sleep", "120")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	group := cmd.Process.Pid
	if !hasLivingMember(group) {
		t.Error("a sleeping process counts as dead")
	}
	_ = cmd.Process.Kill()
	eventually(t, "the group is dead", func() bool { return !hasLivingMember(group) })
	if err := unix.Kill(-group, 0); err != nil {
		t.Errorf("there was no zombie to overlook: %v", err)
	}
	_ = cmd.Wait()
}

func TestAProcessThatLeftTheGroupCannotReadWhatWasCountedUnread(t *testing.T) {
	t.Parallel()
	signal := t.TempDir() + "/go"
	p := shell(t, `exec 3<&0
		setsid sh -c 'echo escaped; for _ in $(seq 600); do [ -e `+signal+` ] || sleep 0.05; done; cat <&3' &
		exec sleep 120`)
	readLine(t, p.Stdout)
	if _, err := p.Stdin.WriteString("pay\n"); err != nil {
		t.Fatal(err)
	}
	_ = syscall.Kill(p.PID(), syscall.SIGKILL)
	await(t, p.Gone())
	if err := os.WriteFile(signal, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	late, _ := io.ReadAll(p.Stdout)
	if n, ok := p.Unread(); n != 4 || !ok || len(late) > 0 {
		t.Errorf("Unread = %d, %t, and then %q was read", n, ok, late)
	}
}

func TestOnlyAFewProcessesGetLargePipes(t *testing.T) {
	var large int
	for range cap(grown) + 2 {
		p := shell(t, `exec cat`)
		p.GrowPipes()
		p.GrowPipes()
		if size, _ := unix.FcntlInt(p.Stdout.Fd(), unix.F_GETPIPE_SZ, 0); size == grownPipeSize {
			large++
		}
	}
	if large != cap(grown) {
		t.Errorf("%d processes have large pipes", large)
	}
}
