package test

import (
	"os/exec"
	"testing"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

// laptop is a world whose commands may start a daemon.
func laptop(t *testing.T) *rig.World {
	w := rig.New(t)
	stop := w.Holdfast("stop")
	t.Cleanup(func() { _, _, _ = w.Finish(stop) })
	return w
}

// oneServer is a config whose one server is called "s".
func oneServer(w *rig.World, more ...rig.Object) rig.Object {
	return rig.Object{"mcpServers": rig.Object{"s": w.Server(testserver.Script{}, more...)}}
}

// wrapped is a shim around a server called "wrapped".
func wrapped(w *rig.World) *exec.Cmd {
	return w.Holdfast(append([]string{"stdio", "--name", "wrapped", "--"}, w.Command(testserver.Script{})...)...)
}

// window is a client that has started a shim and shaken hands with it.
func window(w *rig.World, shim *exec.Cmd, options ...rig.Option) *rig.Client {
	c, _ := w.Spawn(shim, options...)
	c.Initialize()
	return c
}

func wantEcho(w *rig.World, c *rig.Client, tool string) {
	w.Helper()
	w.WantText(c.Call(tool, rig.Object{"text": "hello"}), "hello")
}

// wantExit runs a command, and returns what it printed.
func wantExit(w *rig.World, code int, cmd *exec.Cmd) (stdout, stderr string) {
	w.Helper()
	stdout, stderr, _ = w.Finish(cmd)
	if got := cmd.ProcessState.ExitCode(); got != code {
		w.Fatalf("%v exited with %d, not %d:\n%s%s", cmd.Args[1:], got, code, stdout, stderr)
	}
	return stdout, stderr
}

type printedStatus struct {
	Gateway struct {
		PID int `json:"pid"`
	} `json:"gateway"`
	Servers []struct {
		Name      string `json:"name"`
		State     string `json:"state"`
		Principal string `json:"principal"`
	} `json:"servers"`
}

func statusOf(w *rig.World, flags ...string) printedStatus {
	w.Helper()
	return w.RunJSON[printedStatus](append([]string{"status", "--json"}, flags...)...)
}

// state is that of a server's last connection, or "" if there is no such server.
func (s printedStatus) state(name string) (state string) {
	for _, server := range s.Servers {
		if server.Name == name {
			state = server.State
		}
	}
	return state
}
