//go:build unix

package statedir

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openAt(t *testing.T, path string) Dir {
	t.Helper()
	t.Setenv("HOLDFAST_STATE_DIR", path)
	dir, err := Open()
	must(t, err)
	return dir
}

func TestAnOpenFolderIsMadePrivate(t *testing.T) {
	path := t.TempDir()
	must(t, os.Chmod(path, 0o755))
	info, err := os.Stat(string(openAt(t, path)))
	must(t, err)
	if mode := info.Mode().Perm(); mode != 0o700 {
		t.Errorf("mode is %o", mode)
	}
}

func TestOneOwnerAtATime(t *testing.T) {
	dir := openAt(t, t.TempDir())
	first, err := dir.Lock()
	must(t, err)
	if _, err := dir.Lock(); !errors.Is(err, ErrLocked) {
		t.Fatalf("second lock: %v", err)
	}

	sub, err := dir.Sub("../[::1]:80")
	must(t, err)
	if filepath.Dir(string(sub)) != string(dir) {
		t.Errorf("%s is not inside %s", sub, dir)
	}
	other, err := sub.Lock()
	must(t, err)
	must(t, other.Close())

	must(t, first.Close())
	again, err := dir.Lock()
	must(t, err)
	must(t, again.Close())
}

func TestSocketReplacesOneLeftBehind(t *testing.T) {
	for name, folder := range map[string]string{"short": "s", "long": strings.Repeat("long", 40)} {
		t.Run(name, func(t *testing.T) {
			dir := openAt(t, filepath.Join(t.TempDir(), folder))
			killed, err := dir.Listen()
			must(t, err)
			killed.(*net.UnixListener).SetUnlinkOnClose(false)
			must(t, killed.Close())

			listener, err := dir.Listen()
			must(t, err)
			defer func() { must(t, listener.Close()) }()
			conn, err := dir.Dial(t.Context())
			must(t, err)
			must(t, conn.Close())
		})
	}
}
