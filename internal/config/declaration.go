package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdfast-mcp/holdfast/internal/document"
)

// A Declaration is the place in a file where one server is described.
type Declaration struct {
	Name string
	// Project is the only folder that has the server, if the file says so.
	Project string
	Node    *document.Node

	dialect *dialect
	file    *fileRules
}

// Declarations finds the servers in a file of any dialect.
func Declarations(doc *document.Document) ([]Declaration, error) {
	file, err := readFileRules(doc)
	if err != nil {
		return nil, err
	}
	var all []Declaration
	for _, list := range serverListsOf(doc) {
		members, err := list.node.Members()
		if err != nil {
			return nil, err
		}
		for _, n := range members {
			// Other settings share "mcp" with opencode's servers.
			if list.node.Key == "mcp" && !n.Is(document.Object) {
				continue
			}
			all = append(all, Declaration{Name: n.Key, Project: list.project, Node: n, dialect: list.dialect, file: file})
		}
	}
	return all, nil
}

type serverList struct {
	node    *document.Node
	dialect *dialect
	project string
}

func serverListsOf(doc *document.Document) []serverList {
	root := doc.Root
	lists := []serverList{
		{node: root.Get("mcpServers"), dialect: dialectOf(doc.Path, root.Get("mcpServers"))},
		{node: root.Get("servers"), dialect: vscode},
		{node: root.Get("mcp_servers"), dialect: codex},
		{node: root.Get("context_servers"), dialect: zed},
	}
	// VS Code's settings and opencode's second format both use mcp.servers.
	switch nested := root.Get("mcp", "servers"); {
	case nested != nil && slices.ContainsFunc(nested.Children(), isOpencodeServer):
		lists = append(lists, serverList{node: nested, dialect: opencode})
	case nested != nil:
		lists = append(lists, serverList{node: nested, dialect: vscode})
	case root.Get("mcp").Is(document.Object):
		lists = append(lists, serverList{node: root.Get("mcp"), dialect: opencode})
	}
	for _, project := range root.Get("projects").Children() {
		lists = append(lists, serverList{project.Get("mcpServers"), claude, project.Key})
	}
	return lists
}

func isOpencodeServer(n *document.Node) bool {
	kind := textOf(n.Get("type"))
	return kind == "local" || kind == "remote"
}

// Launch returns the members that hold a stdio server's command and arguments.
// Either may be nil, and command may be a list that holds both.
func (d Declaration) Launch() (command, args *document.Node) {
	command = d.Node.Get("command")
	if command.Is(document.Object) { // Zed's first format
		return command.Get("path"), command.Get("args")
	}
	return command, d.Node.Get("args")
}

// workspaceOf returns the project folder that a file belongs to, or "" for a
// file that holds a user's settings.
func workspaceOf(path string) string {
	dir := filepath.Dir(path)
	if filepath.Base(path) == workspaceFile {
		return dir
	}
	if !slices.Contains([]string{".vscode", ".cursor", ".gemini", ".qwen", ".codex", ".roo", ".zed"}, strings.ToLower(filepath.Base(dir))) {
		return ""
	}
	if home, _ := os.UserHomeDir(); filepath.Dir(dir) == home {
		return ""
	}
	return filepath.Dir(dir)
}

func textOf(n *document.Node) string {
	if n == nil {
		return ""
	}
	return n.Text
}

func textsOf(list *document.Node) []string {
	var texts []string
	for _, item := range list.Children() {
		texts = append(texts, item.Text)
	}
	return texts
}
