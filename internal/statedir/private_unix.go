//go:build unix

package statedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

func makePrivate(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.Mode().Perm() == 0o700 {
		return err
	}
	return os.Chmod(path, 0o700) //nolint:gosec // a folder needs its x bit
}

// shortDir returns a private folder with a short path. It ignores TMPDIR, which
// differs between the clients that must all find one socket.
func shortDir() (string, error) {
	path := fmt.Sprintf("/tmp/holdfast-%d", os.Geteuid())
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	// Anyone can make this name first, so a link is not followed.
	info, err := os.Lstat(path)
	if err != nil {
		return "", err
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || !info.IsDir() || int(stat.Uid) != os.Geteuid() {
		return "", fmt.Errorf("%s is not a folder of yours", path)
	}
	return path, makePrivate(path)
}
