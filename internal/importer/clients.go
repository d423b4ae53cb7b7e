package importer

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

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
	// files are those of its config files that exist.
	files []string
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
	inHomeOrDir := func(pattern string) []string { return slices.Concat(find(m.Home, pattern), find(m.Dir, pattern)) }
	of := func(id, title string, files ...[]string) client { return client{id, title, slices.Concat(files...)} }

	return []client{
		of("claude-desktop", "Claude Desktop", find(apps, "Claude/claude_desktop_config.json"), packaged),
		of("claude-code", "Claude Code", find(cmp.Or(m.Getenv("CLAUDE_CONFIG_DIR"), m.Home), ".claude.json"), find(m.Dir, ".mcp.json")),
		of("cursor", "Cursor", inHomeOrDir(".cursor/mcp.json")),
		of("vscode", "VS Code", inEditors(code, "mcp.json"), inEditors(code, "profiles/*/mcp.json"), find(m.Dir, ".vscode/mcp.json")),
		of("codex", "Codex", find(cmp.Or(m.Getenv("CODEX_HOME"), filepath.Join(m.Home, ".codex")), "config.toml"), find(m.Dir, ".codex/config.toml")),
		of("gemini", "Gemini CLI", inHomeOrDir(".gemini/settings.json")),
		of("qwen", "Qwen Code", inHomeOrDir(".qwen/settings.json")),
		of("windsurf", "Windsurf", find(m.Home, ".codeium/windsurf/mcp_config.json")),
		of("cline", "Cline", find(m.Home, ".cline/data/settings/cline_mcp_settings.json"), ofExtension("saoudrizwan.claude-dev/settings/cline_mcp_settings.json")),
		of("roo", "Roo Code", ofExtension("rooveterinaryinc.roo-cline/settings/mcp_settings.json"), find(m.Dir, ".roo/mcp.json")),
		of("zed", "Zed", find(zed, "settings.json"), find(m.Dir, ".zed/settings.json")),
		of("opencode", "opencode", find(xdg, "opencode/opencode.json", "opencode/opencode.jsonc"), find(m.Dir, "opencode.json", "opencode.jsonc")),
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
