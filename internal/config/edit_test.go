package config

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

func contents(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func TestEditsKeepComments(t *testing.T) {
	const original = `// mine
{
  "mcpServers": {
    "notes": { "command": "notes" } // the first
  },
  "principals": { "ci": { "token": "old", /* keep */ "allow": ["*"] } }
}
`
	path := write(t, filepath.Join(t.TempDir(), "config.json"), original)
	must(t, AddServer(path, "db", Entry{Command: "db", Idempotent: Idempotence{Hinted: true}, IdleStop: time.Minute}))
	wantError(t, AddServer(path, "db", Entry{Command: "db"}), "holdfast remove db")
	wantError(t, AddServer(path, "bad", Entry{Command: "db", Share: "some"}), "nothing was changed")
	wantEqual(t, contents(t, path), `// mine
{
  "mcpServers": {
    "notes": { "command": "notes" }, // the first
    "db": {
      "command": "db",
      "idempotent": "hinted",
      "idleStop": "1m0s"
    }
  },
  "principals": { "ci": { "token": "old", /* keep */ "allow": ["*"] } }
}
`)
	must(t, RemoveServer(path, "db"))
	wantError(t, RemoveServer(path, "db"), `has no server "db"`)
	wantEqual(t, contents(t, path), original)

	must(t, SetTokenHash(path, "ci", "sha256:01", Principal{Admin: true}))
	must(t, SetTokenHash(path, "reader", "sha256:02", Principal{Allow: []string{"notes__*"}}))
	c, err := Load(path)
	must(t, err)
	wantEqual(t, c.Principals, map[string]Principal{
		"ci":     {TokenHash: "sha256:01", Allow: []string{"*"}},
		"reader": {TokenHash: "sha256:02", Allow: []string{"notes__*"}},
	})
}

func TestEditsAtOnceAllLand(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "config.json")
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			if err := AddServer(path, fmt.Sprint("server", i), Entry{Command: "f"}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	servers, err := Entries(path)
	must(t, err)
	wantEqual(t, len(servers), 8)
}
