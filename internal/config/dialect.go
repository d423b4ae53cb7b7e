package config

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/document"
)

// A dialect is what one client means by the keys that all of them share. Keys
// that have one meaning only are read in every dialect.
type dialect struct {
	// timeoutUnit is that of the key "timeout", or zero if it is not known.
	timeoutUnit time.Duration
	// translate rewrites the client's placeholders as holdfast's.
	translate func(string) string
	// variable is the format in which the client names a variable, if it can.
	variable string
}

var (
	native   = &dialect{translate: unchanged, variable: "${%s}"}
	claude   = &dialect{translate: unchanged, variable: "${%s}", timeoutUnit: time.Millisecond}
	cursor   = &dialect{translate: unchanged, variable: "${env:%s}"}
	vscode   = &dialect{translate: unchanged, variable: "${env:%s}"}
	windsurf = &dialect{translate: unchanged, variable: "${env:%s}"}
	cline    = &dialect{translate: unchanged, variable: "${env:%s}", timeoutUnit: time.Second}
	gemini   = &dialect{translate: fromGemini, variable: "${%s}", timeoutUnit: time.Millisecond}
	opencode = &dialect{translate: fromOpencode, variable: "{env:%s}", timeoutUnit: time.Millisecond}
	zed      = &dialect{translate: literal, timeoutUnit: time.Second}
	codex    = &dialect{translate: literal}
)

func unchanged(s string) string { return s }

func literal(s string) string { return strings.ReplaceAll(s, "${", "$${") }

var (
	bareVariable        = regexp.MustCompile(`\$(` + variableName + `)`)
	opencodePlaceholder = regexp.MustCompile(`\{(?:env|file):[^{}]+\}`)
)

func fromGemini(s string) string { return bareVariable.ReplaceAllString(s, "$${$1}") }

func fromOpencode(s string) string {
	return opencodePlaceholder.ReplaceAllString(literal(s), "$$$0")
}

// signs tell apart the clients that list their servers under "mcpServers": by a
// word in the file's name or its folder's, or else by a key that only they use.
var signs = []struct {
	dialect     *dialect
	words, keys []string
}{
	{cline, []string{"cline", "roo", "mcp_settings.json"}, []string{"autoApprove", "alwaysAllow"}},
	{gemini, []string{"gemini", "qwen"}, []string{"httpUrl", "trust"}},
	{cursor, []string{"cursor"}, nil},
	{windsurf, []string{"windsurf"}, []string{"serverUrl"}},
	{claude, []string{"claude", ".mcp.json"}, nil},
}

func dialectOf(path string, servers *document.Node) *dialect {
	folder := filepath.Base(filepath.Dir(path))
	if folder == "holdfast" && filepath.Base(path) == "config.json" {
		return native
	}
	for _, name := range []string{filepath.Base(path), folder} {
		name = strings.ToLower(name)
		words := append(strings.FieldsFunc(name, func(r rune) bool { return r < 'a' || r > 'z' }), name)
		for _, sign := range signs {
			if slices.ContainsFunc(sign.words, func(word string) bool { return slices.Contains(words, word) }) {
				return sign.dialect
			}
		}
	}
	for _, sign := range signs {
		for _, server := range servers.Children() {
			if slices.ContainsFunc(sign.keys, func(key string) bool { return server.Get(key) != nil }) {
				return sign.dialect
			}
		}
	}
	return native
}
