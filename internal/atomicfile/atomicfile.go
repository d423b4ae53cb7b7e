// Package atomicfile writes files so that a reader, or a power cut, finds the
// old content or the new and never a part of either.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path with one that only its owner can read.
// Missing folders are made, for the owner alone too.
func Write(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return replace(path, data, 0o600)
}

// Edit is Write for a file that a person keeps: one that exists keeps its
// mode, and a symbolic link stays a link to the edited file.
func Edit(path string, data []byte) error {
	target, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Write(path, data)
	}
	if err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	}
	return replace(target, data, info.Mode().Perm())
}

func replace(path string, data []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	// The temporary name is short so that it is legal wherever path is.
	tmp, err := os.CreateTemp(dir, ".holdfast-*.tmp")
	if err != nil {
		return err
	}
	_, err = tmp.Write(data)
	err = errors.Join(err, tmp.Chmod(mode), tmp.Sync(), tmp.Close())
	if err == nil {
		err = os.Rename(tmp.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(tmp.Name()))
	}
	syncDir(dir)
	return nil
}

// syncDir makes a rename survive a power cut. Windows and some file systems
// cannot sync a folder, and the file is in place either way.
func syncDir(dir string) {
	if d, err := os.Open(dir); err == nil {
		_ = d.Sync()
		_ = d.Close()
	}
}
