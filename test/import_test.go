package test

import (
	"encoding/json/v2"
	"os"
	"testing"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

func readFile(w *rig.World, path string) string {
	w.Helper()
	data, err := os.ReadFile(path)
	w.Must(err)
	return string(data)
}

// windowOn starts the server "s" as a client with that config file would.
func windowOn(w *rig.World, path string) *rig.Client {
	w.Helper()
	var file struct {
		Servers map[string]struct {
			Command string   `json:"command"`
			Args    []string `json:"args"`
		} `json:"mcpServers"`
	}
	w.Must(json.Unmarshal([]byte(readFile(w, path)), &file))
	entry := file.Servers["s"]
	if entry.Command != w.Binary() {
		w.Fatalf("the entry runs %q, not holdfast", entry.Command)
	}
	return window(w, w.Holdfast(entry.Args...))
}

func TestImportAsksWrapsAndUndoes(t *testing.T) {
	w := laptop(t)
	path := w.Write(".cursor/mcp.json", oneServer(w))
	original := readFile(w, path)
	wantOriginal := func() {
		t.Helper()
		if got := readFile(w, path); got != original {
			t.Fatalf("the file holds %s", got)
		}
	}
	w.WantIn(w.Run("import", "--dry-run"), "Cursor", "stdio --name s --", "would change 1 server")
	w.WantIn(w.Fail("import"), "--yes")
	wantOriginal()

	w.WantIn(w.Run("import", "--yes"), "Imported 1 server")
	wantEcho(w, windowOn(w, path), "echo")
	w.WantIn(w.Run("import", "--yes"), "Nothing to change")

	w.Run("import", "--undo", "--yes")
	wantOriginal()
}

func TestImportWarmsTheCatalogue(t *testing.T) {
	w := laptop(t)
	path := w.Write(".cursor/mcp.json", oneServer(w))
	w.Run("import", "--yes")
	w.Run("stop")
	if len(windowOn(w, path).Tools()) == 0 {
		t.Error("no tools were listed")
	}
	if starts := len(w.Entries(testserver.Start)); starts != 1 {
		t.Errorf("the server started %d times, want only for the import", starts)
	}
}

func TestImportMovesARemoteServer(t *testing.T) {
	w := laptop(t)
	path := w.Write(".cursor/mcp.json", rig.Object{"mcpServers": rig.Object{"s": rig.Object{"url": w.Remote(testserver.Script{}).URL}}})
	w.Run("import", "--remote", "--yes")
	wantEcho(w, windowOn(w, path), "echo")
}

func TestImportKeepsAVariableThatLooksLikeAWindows(t *testing.T) {
	w := laptop(t)
	path := w.Write(".cursor/mcp.json", oneServer(w, rig.Object{"env": rig.Object{"BOT_SESSION_ID": "login"}}))
	original := readFile(w, path)
	w.Run("import", "--yes", "--no-warm")

	w.Env = append(w.Env, "BOT_SESSION_ID=login") // as the client does
	w.WantText(windowOn(w, path).Call("where", rig.Object{"key": "BOT_SESSION_ID"}), w.Dir+" login")

	w.Write(".cursor/mcp.json", readFile(w, path)+"\n") // so that undo cannot use the backup
	w.Run("import", "--undo", "--yes")
	if got := readFile(w, path); got != original+"\n" {
		t.Fatalf("undone to %s", got)
	}
}
