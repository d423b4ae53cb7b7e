package testserver

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
)

// The go command must run where the test began, whatever folder and home the test has moved to since.
var (
	firstDir, _ = os.Getwd()
	firstEnv    = os.Environ()
)

var (
	toolsMu sync.Mutex // guards tools, and is held while one is built
	tools   = map[string]string{}
)

// Tool returns the path of a program that go.mod lists as a tool, such as the Go SDK's "everything-server".
// The go command builds it once, and keeps it in its cache.
func Tool(tb testing.TB, name string) string {
	tb.Helper()
	toolsMu.Lock()
	defer toolsMu.Unlock()
	if tools[name] == "" {
		var complaint bytes.Buffer
		cmd := exec.Command("go", "tool", "-n", name)
		cmd.Dir, cmd.Env, cmd.Stderr = firstDir, firstEnv, &complaint
		path, err := cmd.Output()
		if err != nil {
			tb.Fatalf("cannot build %s: %v\n%s", name, err, &complaint)
		}
		tools[name] = strings.TrimSpace(string(path))
	}
	return tools[name]
}
