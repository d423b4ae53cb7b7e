package rig

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

// root is the repository's top folder.
var root = func() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}()

// binDir is set by Main.
var binDir string

// Main runs a package's tests, from its TestMain, and then removes what was built for them.
func Main(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "holdfast-bin"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	if err := dependOnSources(); err != nil {
		return "", err
	}
	args := []string{"build", "-buildvcs=false", "-pgo=off", "-o", binDir} // a profile would recompile every dependency
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	cmd := exec.Command("go", append(args, "./cmd/holdfast")...)
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build holdfast: %w\n%s", err, out)
	}
	return exec.LookPath(filepath.Join(binDir, "holdfast"))
})

// dependOnSources opens every folder, which tells go test that a cached result is void once a file in one changes.
func dependOnSources() error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && (entry.Name() == "node_modules" || strings.HasPrefix(entry.Name(), ".")) {
			return filepath.SkipDir
		}
		return err
	})
}

// Binary is the path of holdfast, which the first call builds.
func (w *World) Binary() string {
	w.Helper()
	path, err := build()
	w.Must(err)
	return path
}
