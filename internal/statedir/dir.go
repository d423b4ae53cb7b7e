package statedir

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"

	"github.com/gofrs/flock"
)

// ErrLocked means that another gateway owns the folder.
var ErrLocked = errors.New("another holdfast is using the state folder")

// Dir is the absolute path of a state folder that exists and is its user's alone.
type Dir string

// Open returns the folder that HOLDFAST_STATE_DIR names, or else the
// platform's, and makes it if need be.
func Open() (Dir, error) {
	path, err := locate()
	if err != nil {
		return "", fmt.Errorf("no state folder: %w; set HOLDFAST_STATE_DIR", err)
	}
	return open(path)
}

func locate() (string, error) {
	if path := os.Getenv("HOLDFAST_STATE_DIR"); path != "" {
		return filepath.Abs(path)
	}
	if base := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "holdfast"), nil
	}
	switch runtime.GOOS {
	case "windows":
		base, err := os.UserCacheDir() // %LocalAppData%, which does not roam
		return filepath.Join(base, "holdfast"), err
	case "darwin":
		base, err := os.UserConfigDir()
		return filepath.Join(base, "holdfast", "state"), err
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "holdfast"), err
}

func open(path string) (Dir, error) {
	err := os.MkdirAll(path, 0o700)
	if err == nil {
		err = makePrivate(path)
	}
	if err != nil {
		return "", fmt.Errorf("state folder: %w; set HOLDFAST_STATE_DIR to a folder of your own", err)
	}
	return Dir(path), nil
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9]`)

// Sub returns a state folder of its own inside d. The name may be any text,
// such as a listening address.
func (d Dir) Sub(name string) (Dir, error) {
	return open(d.Path("serve-" + unsafeInName.ReplaceAllString(name, "_")))
}

// Path returns the path of something inside d.
func (d Dir) Path(elem ...string) string {
	return filepath.Join(string(d), filepath.Join(elem...))
}

// Lock takes the folder for this process, or fails at once with [ErrLocked].
// The lock lasts until it is closed or the process ends, however it ends.
func (d Dir) Lock() (io.Closer, error) {
	lock := flock.New(d.Path("lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("locking the state folder: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("%w %s; run `holdfast stop`, or set HOLDFAST_STATE_DIR to another folder", ErrLocked, d)
	}
	return lock, nil
}
