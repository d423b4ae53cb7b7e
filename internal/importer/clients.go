package importer

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// A client is a program that starts MCP servers.
type client struct {
	id, title string
	// files are globs, each after the name of a folder: see [Machine.folders].
	files []string
}

var clients = []client{
	{"claude-desktop", "Claude Desktop", []string{"apps/Claude/claude_desktop_config.json", "packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json"}},
	{"claude-code", "Claude Code", []string{"claude/.claude.json", "project/.mcp.json"}},
	{"cursor", "Cursor", []string{"home/.cursor/mcp.json", "project/.cursor/mcp.json"}},
	{"vscode", "VS Code", []string{"code/mcp.json", "code/profiles/*/mcp.json", "project/.vscode/mcp.json"}},
	{"codex", "Codex", []string{"codex/config.toml", "project/.codex/config.toml"}},
	{"gemini", "Gemini CLI", []string{"home/.gemini/settings.json", "project/.gemini/settings.json"}},
	{"qwen", "Qwen Code", []string{"home/.qwen/settings.json", "project/.qwen/settings.json"}},
	{"windsurf", "Windsurf", []string{"home/.codeium/windsurf/mcp_config.json"}},
	{"cline", "Cline", []string{"home/.cline/data/settings/cline_mcp_settings.json", "extensions/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"}},
	{"roo", "Roo Code", []string{"extensions/rooveterinaryinc.roo-cline/settings/mcp_settings.json", "project/.roo/mcp.json"}},
	{"zed", "Zed", []string{"zed/settings.json", "project/.zed/settings.json"}},
	{"opencode", "opencode", []string{"xdg/opencode/opencode.json", "xdg/opencode/opencode.jsonc", "project/opencode.json", "project/opencode.jsonc"}},
}

// Clients returns the names by which clients can be imported.
func Clients() []string {
	ids := make([]string, len(clients))
	for i, c := range clients {
		ids[i] = c.id
	}
	return ids
}

// A Machine is where clients keep their files.
type Machine struct {
	OS string // as runtime.GOOS
	// Dir is the working folder, whose project files count too.
	Home, Dir string
	Getenv    func(string) string
}

// ThisMachine describes the machine and folder that holdfast runs in.
func ThisMachine() (Machine, error) {
	home, homeErr := os.UserHomeDir()
	dir, dirErr := os.Getwd()
	return Machine{OS: runtime.GOOS, Home: home, Dir: dir, Getenv: os.Getenv}, errors.Join(homeErr, dirErr)
}

// folders returns the places that a client's files are named from.
func (m Machine) folders() map[string][]string {
	setting := func(variable, inHome string) string { return cmp.Or(m.Getenv(variable), filepath.Join(m.Home, inHome)) }
	xdg := setting("XDG_CONFIG_HOME", ".config")
	folders := map[string][]string{
		"home": {m.Home}, "project": {m.Dir}, "xdg": {xdg}, "zed": {filepath.Join(xdg, "zed")},
		"claude": {setting("CLAUDE_CONFIG_DIR", "")}, "codex": {setting("CODEX_HOME", ".codex")},
	}
	apps := xdg
	switch m.OS {
	case "darwin":
		apps = filepath.Join(m.Home, "Library/Application Support")
	case "windows":
		apps = setting("APPDATA", "AppData/Roaming")
		folders["zed"] = []string{filepath.Join(apps, "Zed")}
		folders["packages"] = []string{filepath.Join(setting("LOCALAPPDATA", "AppData/Local"), "Packages")}
	}
	folders["apps"] = []string{apps}
	code := []string{"Code", "Code - Insiders", "VSCodium"}
	for _, editor := range code {
		folders["code"] = append(folders["code"], filepath.Join(apps, editor, "User"))
	}
	for _, editor := range append(code, "Cursor", "Windsurf") {
		folders["extensions"] = append(folders["extensions"], filepath.Join(apps, editor, "User", "globalStorage"))
	}
	return folders
}

// find returns those of the clients' files that exist.
func (m Machine) find(clients ...client) []target {
	folders := m.folders()
	var targets []target
	for _, c := range clients {
		for _, file := range c.files {
			folder, pattern, _ := strings.Cut(file, "/")
			for _, dir := range folders[folder] {
				matches, _ := fs.Glob(os.DirFS(dir), pattern) // fails only for a bad pattern
				for _, match := range matches {
					targets = append(targets, target{client: c.title, path: filepath.Join(dir, match), ofProject: folder == "project"})
				}
			}
		}
	}
	return targets
}
