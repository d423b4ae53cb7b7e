package config

import (
	"maps"
	"path/filepath"

	"github.com/holdfast-mcp/holdfast/internal/document"
)

// A project is what Claude Code's file says about one folder.
type project struct {
	servers  map[string]Entry
	disabled []string
}

func readProjects(root *document.Node) map[string]project {
	projects := map[string]project{}
	for _, n := range root.Get("projects").Children() {
		projects[n.Key] = project{servers: map[string]Entry{}, disabled: textsOf(n.Get("disabledMcpServers"))}
	}
	return projects
}

// entriesIn returns the entries that apply in dir: the file's own, and those of
// the nearest project around it.
func (c *Config) entriesIn(dir string) map[string]Entry {
	p, found := c.projects[filepath.ToSlash(dir)]
	if parent := filepath.Dir(dir); !found && parent != dir {
		return c.entriesIn(parent)
	}
	entries := map[string]Entry{}
	maps.Copy(entries, c.Servers)
	maps.Copy(entries, p.servers)
	for _, name := range p.disabled {
		if e, ok := entries[name]; ok {
			e.Disabled = true
			entries[name] = e
		}
	}
	return entries
}
