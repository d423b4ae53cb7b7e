//go:build unix

package config

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// watching returns a function that waits for a report of the given host, or error.
func watching(t *testing.T, path string) (await func(want string)) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	reports := make(chan string, 100)
	var wg sync.WaitGroup
	wg.Go(func() {
		err := Watch(ctx, path, func(c *Config, err error) {
			if err != nil {
				reports <- err.Error()
			} else {
				reports <- fmt.Sprint("hosts", c.Hosts)
			}
		})
		if err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() { cancel(); wg.Wait() })
	return func(want string) {
		t.Helper()
		for timeout := time.After(30 * time.Second); ; {
			select {
			case report := <-reports:
				if strings.Contains(report, want) {
					return
				}
			case <-timeout:
				t.Fatalf("no report with %q", want)
			}
		}
	}
}

func hosts(name string) string { return `{"hosts": ["` + name + `"]}` }

func TestWatchFollowsEveryWayOfSaving(t *testing.T) {
	base := filepath.Join(t.TempDir(), "not", "yet")
	t.Setenv("XDG_CONFIG_HOME", base)
	path := filepath.Join(base, "holdfast", "config.json")
	await := watching(t, "")
	await("hosts[]")

	write(t, path, hosts("created"))
	await("hosts[created]")
	for _, name := range []string{"renamed", "again"} {
		must(t, os.Rename(write(t, path+".new", hosts(name)), path))
		await("hosts[" + name + "]")
	}
	write(t, path, `{"hosts": [`)
	await("ends too soon")
	write(t, path, "")
	await("blank or gone")
	write(t, path, hosts("whole"))
	await("hosts[whole]")

	must(t, os.RemoveAll(filepath.Dir(path)))
	await("blank or gone")
	write(t, path, hosts("back"))
	await("hosts[back]")
}

// The layout is that of a mounted Kubernetes ConfigMap.
func TestWatchFollowsLinks(t *testing.T) {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	write(t, at("one/config.json"), hosts("one"))
	must(t, os.Symlink("one", at("data")))
	must(t, os.Symlink("data/config.json", at("config.json")))
	await := watching(t, at("config.json"))
	await("hosts[one]")

	write(t, at("two/config.json"), hosts("two"))
	must(t, os.Symlink("two", at("next")))
	must(t, os.Rename(at("next"), at("data")))
	await("hosts[two]")
	write(t, at("two/config.json"), hosts("edited"))
	await("hosts[edited]")
}
