package rig

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

var (
	npmDir     = filepath.Join(root, "test")
	modulesDir = filepath.Join(npmDir, "node_modules")
)

// install runs npm ci, unless node_modules was made from the present lockfile.
var install = sync.OnceValue(func() error {
	lockfile, err := os.ReadFile(filepath.Join(npmDir, "package-lock.json"))
	if err != nil {
		return err
	}
	stamp := filepath.Join(modulesDir, ".installed-from")
	if installed, _ := os.ReadFile(stamp); bytes.Equal(installed, lockfile) {
		return nil
	}
	cmd := exec.Command("npm", "ci")
	cmd.Dir = npmDir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("these tests need Node.js 26, and npm ci failed in %s: %w\n%s", npmDir, err, out)
	}
	return os.WriteFile(stamp, lockfile, 0o600)
})

// Peer is the command line of a program from test/package.json, such as "mcp-server-everything".
// The first call installs the packages.
func (w *World) Peer(name string, args ...string) []string {
	w.Helper()
	w.Must(install())
	return append([]string{filepath.Join(modulesDir, ".bin", name)}, args...)
}

// Node is the command line of a TypeScript file in test/peers, which may import those packages.
func (w *World) Node(file string, args ...string) []string {
	w.Helper()
	w.Must(install())
	return append([]string{"node", filepath.Join(npmDir, "peers", file)}, args...)
}
