package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/holdfast-mcp/holdfast/internal/document"
)

const variableName = `[A-Za-z_][A-Za-z0-9_]*`

var (
	// placeholder matches an escape, or ${...} with at most one level inside it.
	placeholder = regexp.MustCompile(`\$\$\{|\$\{(?:[^{}]|\{[^{}]*\})+\}`)
	variable    = regexp.MustCompile(`(?s)^(?:env:)?(` + variableName + `)(:-.*)?$`)
	editorOnly  = regexp.MustCompile(`^(?:config|command|workspaceFolder):`)
)

// An expansion fills in placeholders. It goes on after a failure, and keeps the
// least in the order of text, so that equal entries fail alike.
type expansion struct {
	env       environment
	workspace string
	err       error
}

func (x *expansion) fail(err error) {
	if x.err == nil || err.Error() < x.err.Error() {
		x.err = err
	}
}

// expand leaves alone what is not a placeholder, such as a shell's ${1%.txt}.
func (x *expansion) expand(s string) string {
	return placeholder.ReplaceAllStringFunc(s, func(match string) string {
		if match == "$${" {
			return "${"
		}
		name := match[2 : len(match)-1]
		if value, ok := x.predefined(name); ok {
			return value
		}
		if path, ok := strings.CutPrefix(name, "file:"); ok {
			return x.file(path)
		}
		if parts := variable.FindStringSubmatch(name); parts != nil {
			return x.variable(parts[1], parts[2])
		}
		if editorOnly.MatchString(name) {
			x.fail(fmt.Errorf("only the editor can fill in %q; write the value, or use `holdfast import`", match))
		}
		return match
	})
}

func (x *expansion) predefined(name string) (string, bool) {
	switch name {
	case "workspaceFolder", "workspaceRoot", "cwd":
		return x.workspace, true
	case "workspaceFolderBasename":
		return filepath.Base(x.workspace), true
	case "userHome":
		return x.home(), true
	case "pathSeparator", "/":
		return string(filepath.Separator), true
	}
	return "", false
}

func (x *expansion) variable(name, fallback string) string {
	value, set := x.env.lookup(name)
	if value == "" && fallback != "" {
		return x.expand(strings.TrimPrefix(fallback, ":-"))
	}
	if !set {
		x.fail(fmt.Errorf("the variable %s is not set; set it, or give a default as ${%[1]s:-VALUE}", name))
	}
	return value
}

func (x *expansion) file(path string) string {
	data, err := document.ReadFile(x.tilde(path))
	if err != nil {
		x.fail(fmt.Errorf("filling in ${file:...}: %w", err))
	}
	return strings.TrimSpace(string(data))
}

func (x *expansion) home() string {
	own, _ := os.UserHomeDir()
	profile, _ := x.env.lookup("USERPROFILE")
	home, _ := x.env.lookup("HOME")
	return cmp.Or(profile, home, own)
}

// tilde expands a leading ~, which no shell is there to do.
func (x *expansion) tilde(path string) string {
	if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		return x.home() + rest
	}
	return path
}

// within returns path, taken from dir if it is relative.
func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
