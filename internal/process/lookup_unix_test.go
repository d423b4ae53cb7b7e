//go:build unix

package process

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLookup(t *testing.T) {
	home := t.TempDir()
	write := func(name, content string, mode fs.FileMode) {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), mode); err != nil {
			t.Fatal(err)
		}
	}
	write("on path/tool", "#!/bin/sh\necho on path", 0o700)
	write(".local/bin/tool", "#!/bin/sh\necho installed", 0o700)
	write(".nvm/versions/node/v26.1.0/bin/launcher", "#!/bin/sh\nexec sibling", 0o700)
	write(".nvm/versions/node/v26.1.0/bin/sibling", "#!/bin/sh\necho newest", 0o700)
	write(".nvm/versions/node/v18.1.0/bin/launcher", "#!/bin/sh\necho old", 0o700)
	write("plain", "#!/bin/sh\n", 0o600)
	write("orphan", "#!/no/such/interpreter\n", 0o700)
	write("text", "echo\n", 0o700)

	for _, c := range []struct{ command, dir, prints, fails string }{
		{command: "tool", prints: "on path"},
		{command: "./on path/tool", prints: "on path"},
		{command: "~/.local/bin/tool", prints: "installed"},
		{command: "launcher", prints: "newest"},
		{command: "absent", fails: `"absent" not found: it is not on PATH; install it, or give its full path`},
		{command: "./absent", fails: "correct the path"},
		{command: "npx -y @scope/server --key=hunter2", fails: `move them from "command" to "args"`},
		{command: "./plain", fails: "chmod +x"},
		{command: "./orphan", fails: "its interpreter is missing"},
		{command: "./text", fails: "begins with #!"},
		{command: "tool", dir: "nowhere", fails: "nowhere does not exist"},
		{command: "", fails: "empty"},
	} {
		t.Run(c.command, func(t *testing.T) {
			p, err := Start(Spec{Command: c.command, Dir: filepath.Join(home, c.dir), Env: []string{"HOME=" + home, "PATH=" + home + "/on path"}})
			if err != nil {
				if c.fails == "" || !strings.Contains(err.Error(), c.fails) || strings.Contains(err.Error(), "hunter2") {
					t.Fatal(err)
				}
				return
			}
			defer p.Close()
			if got := readLine(t, p.Stdout); got != c.prints {
				t.Errorf("it printed %q", got)
			}
		})
	}
}
