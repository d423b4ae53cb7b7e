package testserver

import (
	"os"
	"os/exec"
	"slices"
)

// Remote is a server process that listens on loopback.
type Remote struct {
	URL    string // Streamable HTTP
	SSEURL string // the old HTTP+SSE

	ledger  *Ledger
	script  Script
	address string
	cmd     *exec.Cmd
}

// Serve starts a server that follows the script, and returns once it listens.
func (l *Ledger) Serve(script Script) *Remote {
	l.tb.Helper()
	r := &Remote{ledger: l, script: script, address: "127.0.0.1:0"}
	r.Restart()
	r.URL, r.SSEURL = "http://"+r.address+"/mcp", "http://"+r.address+"/sse"
	l.tb.Cleanup(r.Kill)
	return r
}

// Kill is kill -9. It returns once the port is closed.
func (r *Remote) Kill() {
	if r.cmd != nil {
		_ = r.cmd.Process.Kill() // it may have exited by itself
		_ = r.cmd.Wait()
		r.cmd = nil
	}
}

// Restart kills the server, if it runs, and starts another on the same port, which knows none of its sessions.
func (r *Remote) Restart() {
	tb := r.ledger.tb
	tb.Helper()
	r.Kill()
	argv := append(r.ledger.Command(r.script), "-listen", r.address)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	r.cmd = cmd
	Eventually(tb, "the server listens", func() bool {
		entries := r.ledger.Entries(Listening)
		i := slices.IndexFunc(entries, func(e Entry) bool { return e.PID == cmd.Process.Pid })
		if i >= 0 {
			r.address = entries[i].Key
		}
		return i >= 0
	})
}
