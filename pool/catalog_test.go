package pool_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-mcp/holdfast/pool"
)

func TestOnlyARealChangeIsAnnounced(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		var heard inbox
		server := f.server()
		server.ExcludeTools = []string{"hidden"}
		root := viewOf(t, p, pool.ViewOptions{}, server)
		v := root.Child(pool.ViewOptions{Notify: heard.notify})
		first := catalog(t, v)
		version := v.Version()
		want(t, "shared", catalog(t, root), first)
		want(t, "hint", first.Hints.Tools, pool.Hint{TTLMs: 500, CacheScope: "private"})
		change := func(edit func()) {
			f.set(edit)
			f.announce(toolsChanged, "{}")
			pass(time.Second)
		}

		change(func() { slices.Reverse(f.tools) })
		must(t, p.Restart(t.Context(), "s"))
		synctest.Wait()
		want(t, "catalogue", catalog(t, v), first)
		want(t, "version", v.Version(), version)
		change(func() { f.tools = append(f.tools, "hidden") })
		wantAll(t, "announcements", heard.take())

		change(func() { f.tools = append(f.tools, "grown") })
		wantAll(t, "announcements", heard.take(), toolsChanged)
		want(t, "listed", catalog(t, v).Tool("grown") != nil && v.Version() != version, true)
	})
}

func TestCatalogThatComesLateIsAnnounced(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		var heard inbox
		v := viewOf(t, p, pool.ViewOptions{}, f.server()).Child(pool.ViewOptions{Notify: heard.notify})
		release := f.hold()
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		_, err := v.Catalog(ctx, "s")
		want(t, "error", err, context.DeadlineExceeded)
		release()
		wantAll(t, "announcements", heard.take(), allChanged...)
	})
}

func TestListsThatHangDelayNeitherCallsNorTools(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		f.set(func() { f.ignored = []string{"resources/list"} })
		v := viewOf(t, p, pool.ViewOptions{}, f.server())
		wantText(t, v, "life", nil, "1")
		want(t, "the call took", time.Since(f.began), 0)
		want(t, "tools", len(catalog(t, v).Tools), 6)
		want(t, "the tools took", time.Since(f.began), 2*time.Second)

		f.set(func() { f.ignored = nil })
		pass(time.Minute)
		want(t, "resources, after another try", len(catalog(t, v).Resources), 1)
	})
}

func cacheFiles(t *testing.T, dir string) []string {
	files, err := filepath.Glob(filepath.Join(dir, "*.json"))
	must(t, err)
	return files
}

// fillCache lists a server in a pool of its own, which then stops.
func fillCache(t *testing.T, dir string, edit func(*fake, *pool.Server)) {
	bubble(t, pool.Options{CacheDir: dir}, func(t *testing.T, p *pool.Pool, f *fake) {
		server := f.server()
		edit(f, &server)
		catalog(t, viewOf(t, p, pool.ViewOptions{Principal: "reader"}, server))
	})
}

func TestCachedCatalogIsServedWithoutAStart(t *testing.T) {
	dir := t.TempDir()
	fillCache(t, dir, func(_ *fake, s *pool.Server) { s.Env, s.CacheKey = []string{"WINDOW=1"}, "entry" })
	info, err := os.Stat(cacheFiles(t, dir)[0])
	must(t, err)
	want(t, "private", info.Mode().Perm() == 0o600 || runtime.GOOS == "windows", true)

	bubble(t, pool.Options{CacheDir: dir}, func(t *testing.T, p *pool.Pool, f *fake) {
		var heard inbox
		server := f.server()
		server.Env, server.CacheKey, server.Hinted = []string{"WINDOW=2"}, "entry", true
		root := viewOf(t, p, pool.ViewOptions{}, server)
		want(t, "another principal's", root.Child(pool.ViewOptions{Principal: "ci"}).Known("s"), nil)
		v := root.Child(pool.ViewOptions{Principal: "reader", Notify: heard.notify})
		want(t, "cached", catalog(t, v).Tool("peek").Idempotent, true)
		want(t, "starts", f.started(), 0)
		want(t, "state", status(t, p).State, pool.StateIdle)

		f.set(func() { f.tools = []string{"life"} })
		wantText(t, v, "life", nil, "1")
		synctest.Wait()
		wantAll(t, "announcements", heard.take(), toolsChanged)
	})
}

func TestCatalogThatQuotesASecretStaysOffTheDisk(t *testing.T) {
	dir := t.TempDir()
	fillCache(t, dir, func(f *fake, s *pool.Server) {
		s.Env, f.tools = []string{"DATABASE=postgres://app:p-71c0ffee@db/main"}, []string{"query p-71c0ffee"}
	})
	wantAll(t, "files", cacheFiles(t, dir))
}

func TestUnreadableCacheIsReportedAndPassedOver(t *testing.T) {
	for content, report := range map[string]string{`{"format":2,"lists":7}`: "has format 2", `{"format":1,"li`: "unexpected EOF"} {
		dir := t.TempDir()
		fillCache(t, dir, func(*fake, *pool.Server) {})
		must(t, os.WriteFile(cacheFiles(t, dir)[0], []byte(content), 0o600))
		var log bytes.Buffer
		bubble(t, pool.Options{CacheDir: dir, Logger: slog.New(slog.NewTextHandler(&log, nil))}, func(t *testing.T, p *pool.Pool, f *fake) {
			want(t, "tools", len(catalog(t, viewOf(t, p, pool.ViewOptions{Principal: "reader"}, f.server())).Tools), 6)
		})
		if !strings.Contains(log.String(), report) {
			t.Errorf("%q is missing from the log:\n%s", report, &log)
		}
	}
}

func TestCacheIsBoundedAndRemovesOnlyItsOwnFiles(t *testing.T) {
	dir := t.TempDir()
	old := time.Now().Add(-time.Hour)
	for i := range 600 {
		path := filepath.Join(dir, fmt.Sprintf("%064x.catalog.json", i))
		if i == 0 {
			path = filepath.Join(dir, "notes.txt")
		}
		must(t, os.WriteFile(path, nil, 0o600))
		must(t, os.Chtimes(path, old, old))
	}
	fillCache(t, dir, func(*fake, *pool.Server) {})
	want(t, "files", len(cacheFiles(t, dir)), 512)
	_, err := os.Stat(filepath.Join(dir, "notes.txt"))
	must(t, err)
	bubble(t, pool.Options{CacheDir: dir}, func(t *testing.T, p *pool.Pool, f *fake) {
		want(t, "the newest stayed", viewOf(t, p, pool.ViewOptions{Principal: "reader"}, f.server()).Known("s") != nil, true)
	})
}

func TestRelistAsksARunningServerTriesAParkedOneAndLeavesAnIdleOne(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		v := viewOf(t, p, pool.ViewOptions{}, f.server())
		catalog(t, v)
		f.set(func() { f.tools = []string{"unannounced"} })
		v.Relist(t.Context(), "s")
		wantAll(t, "tools", names(v.Known("s").Tools), "unannounced")

		f.setBroken(true)
		f.kill()
		pass(30 * time.Second)
		f.set(func() { f.broken, f.tools = false, []string{"revived"} })
		v.Relist(t.Context(), "s")
		wantAll(t, "tools", names(v.Known("s").Tools), "revived")
		want(t, "withdrawn", v.Withdrawn("s"), false)

		pass(time.Hour)
		v.Relist(t.Context(), "s")
		want(t, "running", f.living(), 0)
	})
}

func TestAwaitedCountsFromTheFirstDemand(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		v := viewOf(t, p, pool.ViewOptions{}, f.server())
		want(t, "at rest", v.Awaited("s"), 0)
		defer f.hold()()
		for range 2 {
			begin(t, v, "echo", nil)
			pass(3 * time.Second)
		}
		want(t, "while it starts", v.Awaited("s"), 6*time.Second)
	})
}

func TestAnotherPrincipalsConnectionLeavesACatalogAlone(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		server := f.server()
		server.Idempotent = []string{"echo"}
		root := viewOf(t, p, pool.ViewOptions{}, server)
		reader := root.Child(pool.ViewOptions{Principal: "reader"})
		before := catalog(t, reader)
		catalog(t, root.Child(pool.ViewOptions{Principal: "ci"}))
		reader.Relist(t.Context(), "s")
		want(t, "same catalogue", catalog(t, reader) == before, true)
	})
}
