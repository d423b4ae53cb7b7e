// Package process runs a server as a tree of processes that can be ended as one.
//
// It keeps the guarantee Nothing left: no process in a server's group or job outlives this program, even after
// kill -9. On Linux and macOS each server leads a session of its own, and one shared watchdog ends every group once
// this program is gone. The watchdog hears of a group one write after its leader starts; a server whose parent is
// killed in that instant only gets its stdin closed. On Windows each server is born inside a job object, which the
// kernel ends when its last handle closes.
//
// It also supplies the evidence for Truthful: [Process.Unread] counts the bytes that a dead server provably never read.
package process
