package testserver

import (
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Patience bounds every wait for something that should happen. It is long, so that a busy machine fails no test.
const Patience = time.Minute

// Kind is a kind of entry in a ledger.
type Kind string

// What servers record, and the key that each entry has.
const (
	Start     Kind = "start"     // ""
	Child     Kind = "child"     // ""; the child of a stubborn server has started
	EOF       Kind = "eof"       // ""; stdin has ended
	Listening Kind = "listening" // the address
	Received  Kind = "received"  // the method, for all but tools/call
	Effect    Kind = "effect"    // the call's key
	Cancelled Kind = "cancelled" // the call's key
	Garbled   Kind = "garbled"   // ""; a line was not JSON
)

// Entry is one line of a ledger.
type Entry struct {
	Kind Kind
	Key  string
	PID  int
}

// Ledger is the file that one test's servers write to. Those that still run when the test ends are killed.
type Ledger struct {
	tb   testing.TB
	path string
}

// NewLedger returns an empty ledger.
func NewLedger(tb testing.TB) *Ledger {
	l := &Ledger{tb: tb, path: filepath.Join(tb.TempDir(), "ledger")}
	if err := os.WriteFile(l.path, nil, 0o600); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { kill(l.Living(Start, Child)) })
	return l
}

// Command is the command line of a stdio server that follows the script. The first call may have to build it.
func (l *Ledger) Command(script Script) []string {
	l.tb.Helper()
	return []string{Tool(l.tb, "testserver"), "-ledger", l.path, "-script", script.Argument()}
}

// Entries returns the entries of the given kinds, oldest first.
func (l *Ledger) Entries(kinds ...Kind) (entries []Entry) {
	data, err := os.ReadFile(l.path)
	if err != nil {
		l.tb.Error(err)
	}
	for line := range strings.Lines(string(data)) {
		// A storm leaves thousands of lines, and only those that are wanted are decoded. The last may be half written.
		wanted := slices.ContainsFunc(kinds, func(k Kind) bool { return strings.HasPrefix(line, `{"Kind":"`+string(k)+`"`) })
		if e := (Entry{}); wanted && json.Unmarshal([]byte(line), &e) == nil {
			entries = append(entries, e)
		}
	}
	return entries
}

// Count is how many entries have that kind and key.
func (l *Ledger) Count(kind Kind, key string) int {
	return len(slices.DeleteFunc(l.Entries(kind), func(e Entry) bool { return e.Key != key }))
}

// Await waits for an entry of that kind and key.
func (l *Ledger) Await(kind Kind, key string) {
	l.tb.Helper()
	Eventually(l.tb, fmt.Sprintf("the server recorded %s %q", kind, key), func() bool { return l.Count(kind, key) > 0 })
}

// WantRuns fails the test unless the effect with that key ran exactly n times.
func (l *Ledger) WantRuns(key string, n int) {
	l.tb.Helper()
	if got := l.Count(Effect, key); got != n {
		l.tb.Fatalf("%s ran %d times, want %d", key, got, n)
	}
}

// Living returns the ids of the processes that recorded Start or Child, as asked, and still run.
func (l *Ledger) Living(kinds ...Kind) (pids []int) {
	for _, e := range l.Entries(kinds...) {
		// Neither a zombie nor a process that was given the same id later has the ledger on its command line.
		if strings.Contains(commandLine(e.PID), l.path) {
			pids = append(pids, e.PID)
		}
	}
	return pids
}

// KillServers is kill -9 of every running server, but not of their children. It returns once they are dead.
func (l *Ledger) KillServers() {
	l.tb.Helper()
	victims := l.Living(Start)
	kill(victims)
	Eventually(l.tb, "the servers died", func() bool {
		return !slices.ContainsFunc(l.Living(Start), func(pid int) bool { return slices.Contains(victims, pid) })
	})
}

// Eventually polls until a condition holds, and fails the test, saying what it waited for, after [Patience].
func Eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("never saw that %s", what)
		}
	}
}

func kill(pids []int) {
	for _, pid := range pids {
		if p, err := os.FindProcess(pid); err == nil {
			_ = p.Kill() // it may have just ended
			_ = p.Release()
		}
	}
}

// commandLine is empty for a process that is dead.
func commandLine(pid int) string {
	var line []byte
	if runtime.GOOS == "linux" {
		line, _ = os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	} else {
		line, _ = exec.Command("ps", "-ww", "-o", "args=", "-p", strconv.Itoa(pid)).Output()
	}
	return string(line)
}
