package statedir

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

// maxSocketPath is what fits in sun_path on macOS, which has the least room.
const maxSocketPath = 103

// Listen opens the folder's socket. Only the holder of the lock may call it,
// since it removes the socket that a killed gateway left behind.
func (d Dir) Listen() (net.Listener, error) {
	path, err := d.socket()
	if err != nil {
		return nil, err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// Dial connects to the gateway that owns the folder.
func (d Dir) Dial(ctx context.Context) (net.Conn, error) {
	path, err := d.socket()
	if err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, "unix", path)
}

// socket returns the socket's path: in the folder, unless that is too long.
func (d Dir) socket() (string, error) {
	if path := d.Path("daemon.sock"); len(path) <= maxSocketPath {
		return path, nil
	}
	dir, err := shortDir()
	if err != nil {
		return "", fmt.Errorf("no room for a socket in %s, and %w; set HOLDFAST_STATE_DIR to a shorter path", d, err)
	}
	sum := sha256.Sum256([]byte(d))
	return filepath.Join(dir, fmt.Sprintf("%x.sock", sum[:8])), nil
}
