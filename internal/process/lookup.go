package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// installers says where the commands that most servers are started with come from.
var installers = map[string]string{
	"node": "Node.js", "npm": "Node.js", "npx": "Node.js", "bunx": "Bun", "uv": "uv", "uvx": "uv", "docker": "Docker",
}

// Find returns the error that [Start] would for a command or a folder that is not there.
func Find(spec Spec) error {
	_, err := resolve(spec)
	return err
}

// resolve fills in a spec's defaults, and makes its folder and command absolute.
func resolve(spec Spec) (Spec, error) {
	if spec.Command == "" {
		return spec, errors.New("the command is empty")
	}
	if spec.Env == nil {
		spec.Env = os.Environ()
	}
	dir, err := filepath.Abs(spec.Dir)
	if err != nil {
		return spec, fmt.Errorf("cannot find the working folder: %w", err)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return spec, fmt.Errorf(`the working folder %s does not exist; create it, or change "cwd"`, dir)
	}
	spec.Dir = dir
	if filepath.Base(spec.Command) != spec.Command {
		return resolvePath(spec)
	}
	return resolveName(spec)
}

func resolvePath(spec Spec) (Spec, error) {
	path := spec.Command
	// A config file is read by no shell that would expand the tilde.
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok {
		path = filepath.Join(home(spec.Env), rest)
	}
	path = within(spec.Dir, path)
	found, err := exec.LookPath(path)
	if errors.Is(err, fs.ErrPermission) {
		return spec, fmt.Errorf("%s is not executable; run: chmod +x %[1]q", path)
	}
	if err != nil {
		return spec, notFound(spec.Command, "correct the path")
	}
	spec.Command = found
	return spec, nil
}

func resolveName(spec Spec) (Spec, error) {
	onPath := filepath.SplitList(getenv(spec.Env, "PATH"))
	for _, folder := range onPath {
		if found, err := exec.LookPath(filepath.Join(within(spec.Dir, folder), spec.Command)); err == nil && folder != "" {
			spec.Command = found
			return spec, nil
		}
	}
	// Desktop apps start their servers with a bare PATH.
	for _, folder := range installFolders(home(spec.Env)) {
		if found, err := exec.LookPath(filepath.Join(folder, spec.Command)); err == nil {
			// The folder joins PATH, since a launcher such as npx looks there for the node that is beside it.
			path := strings.Join(append(onPath, folder), string(filepath.ListSeparator))
			spec.Command, spec.Env = found, append(slices.Clip(spec.Env), "PATH="+path)
			return spec, nil
		}
	}
	product, known := installers[spec.Command]
	if !known {
		product = "it"
	}
	return spec, notFound(spec.Command, "it is not on PATH; install "+product+`, or give its full path as "command"`)
}

// notFound quotes no more than the command's first word, since the others may be arguments that hold a secret.
func notFound(command, fix string) error {
	if first, _, several := strings.Cut(command, " "); several {
		command, fix = first+" ...", `if those are its arguments, move them from "command" to "args"`
	}
	return &notFoundError{fmt.Sprintf("command %q not found: %s", command, fix)}
}

// notFoundError is [exec.ErrNotFound] in better words.
type notFoundError struct{ text string }

func (e *notFoundError) Error() string { return e.text }

func (*notFoundError) Unwrap() error { return exec.ErrNotFound }

// installFolders lists where installers and version managers put programs.
func installFolders(home string) []string {
	var folders []string
	if filepath.IsAbs(home) {
		for _, folder := range []string{
			".local/bin", ".volta/bin", ".bun/bin", ".deno/bin", ".cargo/bin", "go/bin", ".local/share/mise/shims", ".asdf/shims",
			".local/share/fnm/aliases/default/bin", "AppData/Roaming/npm", "scoop/shims",
		} {
			folders = append(folders, filepath.Join(home, folder))
		}
		// Versions of Node.js have had two digits since 10, so the last in order is the newest.
		nvm, _ := filepath.Glob(filepath.Join(home, ".nvm/versions/node/v[1-9][0-9].*/bin"))
		slices.Reverse(nvm)
		folders = append(folders, nvm...)
	}
	if runtime.GOOS == "windows" {
		return append(folders, `C:\Program Files\nodejs`, `C:\Program Files\Docker\Docker\resources\bin`)
	}
	return append(folders, "/opt/homebrew/bin", "/usr/local/bin", "/home/linuxbrew/.linuxbrew/bin", "/usr/bin", "/bin", "/snap/bin")
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func home(env []string) string {
	if home := getenv(env, "HOME"); home != "" {
		return home
	}
	home, _ := os.UserHomeDir() // empty if there is none
	return home
}

// getenv returns a variable's last value, which is the one that a child gets.
func getenv(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		key, value, _ := strings.Cut(entry, "=")
		if key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}
