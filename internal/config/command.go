package config

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// splitCommand returns the words of a command that has its arguments in the
// same string. A path that merely holds a space stays whole.
func (x *expansion) splitCommand(command, dir string) []string {
	exists := func(word string) bool {
		info, err := os.Stat(within(dir, x.tilde(word)))
		return err == nil && !info.IsDir()
	}
	if !strings.ContainsAny(command, " \t") || exists(command) {
		return []string{command}
	}
	line := command
	if runtime.GOOS == "windows" {
		line = strings.ReplaceAll(line, `\`, `\\`)
	}
	words, err := shellquote.Split(line)
	if err != nil || len(words) == 0 || strings.ContainsAny(words[0], `/\`) && !exists(words[0]) {
		return []string{command}
	}
	return words
}

// holdsClientState matches the servers that keep a browser, a terminal or a
// train of thought for their one client.
var holdsClientState = regexp.MustCompile(`(?i)@playwright/mcp|(playwright|puppeteer|selenium|chrome-devtools|browser)[-_]?mcp|` +
	`(mcp|server)[-_/](playwright|puppeteer|selenium|browser)|browser-use|sequential-?thinking|desktop-commander|\bserena\b`)

var (
	launchers     = []string{"npx", "bunx", "pnpx", "uvx", "node", "bun", "python", "python3"}
	launcherFlags = []string{"-y", "--yes", "-q", "-m", "-u"}
	plainName     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*`)
)

// nameOf names a server after its program, or after what a launcher runs. It
// looks past no flag that could take a value, since that may be a secret.
func nameOf(argv []string) string {
	name := func(word string) string {
		if scoped, ok := strings.CutPrefix(word, "@"); ok && path.Base(strings.Split(scoped, "@")[0]) == "mcp" {
			word = strings.Replace(scoped, "/", "-", 1)
		}
		return plainName.FindString(path.Base(filepath.ToSlash(word)))
	}
	program := cmp.Or(name(argv[0]), "default")
	args := slices.DeleteFunc(slices.Clone(argv[1:]), func(arg string) bool { return slices.Contains(launcherFlags, arg) })
	if slices.Contains(launchers, program) && len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		return cmp.Or(name(args[0]), program)
	}
	return program
}

// Unwrap recognises a command line that runs holdfast's shim. It returns the
// command that the shim wraps, which is empty if the shim serves configured servers.
func Unwrap(argv []string) (wrapped []string, isShim bool) {
	if len(argv) < 2 || argv[1] != "stdio" {
		return nil, false
	}
	program := strings.TrimSuffix(strings.ToLower(filepath.Base(argv[0])), ".exe")
	if program != "holdfast" && filepath.Base(argv[0]) != filepath.Base(os.Args[0]) {
		return nil, false
	}
	if i := slices.Index(argv, "--"); i >= 0 {
		return argv[i+1:], true
	}
	return nil, true
}
