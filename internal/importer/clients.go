package importer

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

// ThisMachine describes the machine and folder that holdfast runs in.
func ThisMachine() (Machine, error) {
	home, homeErr := os.UserHomeDir()
	dir, dirErr := os.Getwd()
	return Machine{OS: runtime.GOOS, Home: home, Dir: dir, Getenv: os.Getenv}, errors.Join(homeErr, dirErr)
}

// A Machine is where clients keep their files.
type Machine struct {
	OS string // as runtime.GOOS
	// Dir is the working folder, whose project files count too.
	Home, Dir string
	Getenv    func(string) string
}

// A client is a program that starts MCP servers.
type client struct {
	id, title string
	// These are its config files that exist: the user's, and the working folder's.
	own, project []string
}

func (m Machine) clients() []client {
	xdg := cmp.Or(m.Getenv("XDG_CONFIG_HOME"), filepath.Join(m.Home, ".config"))
	apps, zed := xdg, filepath.Join(xdg, "zed")
	var packaged []string
	switch m.OS {
	case "darwin":
		apps = filepath.Join(m.Home, "Library", "Application Support")
	case "windows":
		apps = cmp.Or(m.Getenv("APPDATA"), filepath.Join(m.Home, "AppData", "Roaming"))
		zed = filepath.Join(apps, "Zed")
		local := cmp.Or(m.Getenv("LOCALAPPDATA"), filepath.Join(m.Home, "AppData", "Local"))
		packaged = find(local, "Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json")
	}
	code := []string{"Code", "Code - Insiders", "VSCodium"}
	inEditors := func(editors []string, pattern string) (files []string) {
		for _, editor := range editors {
			files = append(files, find(filepath.Join(apps, editor, "User"), pattern)...)
		}
		return files
	}
	ofExtension := func(pattern string) []string {
		return inEditors(slices.Concat(code, []string{"Cursor", "Windsurf"}), "globalStorage/"+pattern)
	}
	claudeHome := cmp.Or(m.Getenv("CLAUDE_CONFIG_DIR"), m.Home)
	codexHome := cmp.Or(m.Getenv("CODEX_HOME"), filepath.Join(m.Home, ".codex"))
	cline := slices.Concat(find(m.Home, ".cline/data/settings/cline_mcp_settings.json"), ofExtension("saoudrizwan.claude-dev/settings/cline_mcp_settings.json"))

	return []client{
		{"claude-desktop", "Claude Desktop", append(find(apps, "Claude/claude_desktop_config.json"), packaged...), nil},
		{"claude-code", "Claude Code", find(claudeHome, ".claude.json"), find(m.Dir, ".mcp.json")},
		{"cursor", "Cursor", find(m.Home, ".cursor/mcp.json"), find(m.Dir, ".cursor/mcp.json")},
		{"vscode", "VS Code", append(inEditors(code, "mcp.json"), inEditors(code, "profiles/*/mcp.json")...), find(m.Dir, ".vscode/mcp.json")},
		{"codex", "Codex", find(codexHome, "config.toml"), find(m.Dir, ".codex/config.toml")},
		{"gemini", "Gemini CLI", find(m.Home, ".gemini/settings.json"), find(m.Dir, ".gemini/settings.json")},
		{"qwen", "Qwen Code", find(m.Home, ".qwen/settings.json"), find(m.Dir, ".qwen/settings.json")},
		{"windsurf", "Windsurf", find(m.Home, ".codeium/windsurf/mcp_config.json"), nil},
		{"cline", "Cline", cline, nil},
		{"roo", "Roo Code", ofExtension("rooveterinaryinc.roo-cline/settings/mcp_settings.json"), find(m.Dir, ".roo/mcp.json")},
		{"zed", "Zed", find(zed, "settings.json"), find(m.Dir, ".zed/settings.json")},
		{"opencode", "opencode", find(xdg, "opencode/opencode.json", "opencode/opencode.jsonc"), find(m.Dir, "opencode.json", "opencode.jsonc")},
	}
}

// find returns the files under dir that fit the patterns. Brackets and stars in
// dir itself are plain.
func find(dir string, patterns ...string) []string {
	var files []string
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(dir), pattern) // fails only for a bad pattern
		for _, match := range matches {
			files = append(files, filepath.Join(dir, match))
		}
	}
	return files
}

// Clients returns the names by which clients can be imported.
func (m Machine) Clients() []string {
	var ids []string
	for _, c := range m.clients() {
		ids = append(ids, c.id)
	}
	return ids
}
