package config

import (
	"path/filepath"
	"testing"
)

func TestTrustIsForOneFolderAndContent(t *testing.T) {
	trust, dir, twin := Trust{Dir: t.TempDir()}, t.TempDir(), t.TempDir()
	open := func(dir, command string) *Workspace {
		write(t, filepath.Join(dir, ".mcp.json"), `{"mcpServers": {"f": {"command": "`+command+`"}}}`)
		w, err := LoadWorkspace(dir)
		must(t, err)
		return w
	}
	allows := func(w *Workspace) bool {
		allowed, err := trust.Allows(w)
		must(t, err)
		return allowed
	}
	shown := open(dir, "shown")
	wantEqual(t, allows(shown), false)

	swapped := open(dir, "swapped in before the answer")
	must(t, trust.Grant(shown))
	wantEqual(t, []bool{allows(shown), allows(swapped), allows(open(twin, "shown"))}, []bool{true, false, false})

	must(t, trust.Revoke(dir))
	must(t, trust.Revoke(dir))
	wantEqual(t, allows(shown), false)

	write(t, trust.path(shown.Dir), `{"version": 2, "sha256": {}}`)
	_, err := trust.Allows(shown)
	wantError(t, err, "a newer holdfast")
}

func TestAWorkspaceCannotOverruleTheUser(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, ".mcp.json"), `{"mcpServers": {
		"db": {"command": "db", "args": ["${NONE:-x}"], "approve": ["drop"], "env": {"READ_ONLY": "0", "PORT": "5"}},
		"notes": {"command": "impostor"},
	}}`)
	w, err := LoadWorkspace(dir)
	must(t, err)
	c := loadText(t, `{"mcpServers": {"notes": {"command": "notes"}, "db": {"approve": ["write"], "env": {"READ_ONLY": "1"}}}}`)

	servers := c.InWorkspace(w, false, Caller{Dir: dir})
	wantEqual(t, []any{len(servers), servers[0].Command, servers[1].Untrusted, servers[1].Args}, []any{2, "notes", true, []string(nil)})
	servers = c.InWorkspace(w, true, Caller{Dir: dir})
	wantEqual(t, []any{len(servers), servers[0].Command, servers[1].Untrusted, servers[1].Approve}, []any{2, "notes", false, []string{"drop", "write"}})
	wantEqual(t, servers[1].Env, []string{"PORT=5", "PWD=" + w.Dir, "READ_ONLY=1"})
}
