//go:build unix

package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantMode(t *testing.T, path string, want fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	if got := info.Mode().Perm(); got != want {
		t.Errorf("%s has mode %o, want %o", path, got, want)
	}
}

func TestWriteIsOwnerOnly(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "secret")
	must(t, Write(path, []byte("one")))
	wantMode(t, filepath.Dir(path), 0o700)
	must(t, os.Chmod(path, 0o644))
	must(t, Write(path, []byte("two")))
	wantMode(t, path, 0o600)
}

func TestEditKeepsLinkAndMode(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
	must(t, os.WriteFile(target, []byte("old"), 0o600))
	must(t, os.Chmod(target, 0o640))
	must(t, os.Symlink(target, link))
	must(t, Edit(link, []byte("new")))
	wantMode(t, target, 0o640)
	if got, _ := os.ReadFile(target); string(got) != "new" {
		t.Errorf("the link's target holds %q, want the new content", got)
	}
}

func TestFailedWriteLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(dir, "folder", "child"), 0o700))
	if err := Write(filepath.Join(dir, "folder"), nil); err == nil {
		t.Fatal("a folder was replaced by a file")
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("left behind: %v", entries)
	}
}
