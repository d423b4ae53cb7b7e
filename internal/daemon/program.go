package daemon

import (
	"io/fs"
	"os"
	"path/filepath"
)

// A program is the file that this process was started from.
type program struct {
	path string
	info fs.FileInfo // nil if that cannot be told
}

func runningProgram() *program {
	p := &program{}
	p.path, _ = installedPath()
	p.info, _ = os.Stat(p.path)
	return p
}

// replaced reports whether another holdfast has been installed in its place.
func (p *program) replaced() bool {
	now, err := os.Stat(p.path)
	return p.info != nil && err == nil && (!os.SameFile(p.info, now) || !p.info.ModTime().Equal(now.ModTime()))
}

// installedPath is where this program is installed, which after an upgrade holds a newer one.
func installedPath() (string, error) {
	// The name that it was started by survives a package manager that moves a link.
	if filepath.IsAbs(os.Args[0]) {
		if _, err := os.Stat(os.Args[0]); err == nil {
			return os.Args[0], nil
		}
	}
	return os.Executable()
}
