//go:build unix

package config

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-mcp/holdfast/pool"
)

var testCaller = Caller{Dir: "/work/site/docs", Env: []string{"HOME=/home/user", "LANG=C", "SECRET=hush"}}

// describe shows what is not the default for testCaller.
func describe(s pool.Server) string {
	if s.Broken != nil {
		return s.Name + " broken: " + s.Broken.Error()
	}
	parts := []string{s.Name}
	show := func(label string, value any) {
		if text := fmt.Sprint(value); !slices.Contains([]string{"", "[]", "map[]", "0s", "false", testCaller.Dir}, text) {
			parts = append(parts, label+text)
		}
	}
	show("", s.Command+s.URL)
	show("", fmt.Sprintf("%q", s.Args))
	show("env", slices.DeleteFunc(s.Env, func(pair string) bool { return pair == "PWD="+s.Dir || pair == "HOME=/home/user" }))
	show("in ", s.Dir)
	show("over ", s.Transport)
	show("", s.Header)
	show("disabled=", s.Disabled)
	show("only", s.IncludeTools)
	show("not", s.ExcludeTools)
	show("start=", s.StartTimeout)
	show("call=", s.CallTimeout)
	return strings.Join(parts, " ")
}

func TestClientsOwnFiles(t *testing.T) {
	root, err := filepath.Abs("testdata/clients")
	must(t, err)
	for name, want := range map[string][]string{
		"claude_desktop_config.json": {
			`notes notes ["--port" "8080" "café"] env[KEY=hush LANG=C] call=1m30s`,
			`tracker https://tracker.example/sse over sse map[Authorization:[Bearer hush]]`,
		},
		".claude.json": {
			`db db env[LANG=C] in /work/site`,
			`notes notes env[LANG=C] disabled=true`,
		},
		".cursor/mcp.json": {
			`notes notes ["--verbose" "two words"] env[DIR=/home/user/clients FROM_FILE=a b KEY=hush LANG=C] in ROOT`,
			`tracker https://tracker.example/mcp`,
		},
		".vscode/mcp.json": {
			`boxed broken: its client runs it in a sandbox (sandboxEnabled)`,
			`notes notes ["north"] env[PORT=8080] in ROOT`,
			`tracker broken: the variable HOLDFAST_INPUT_API_KEY is not set; set it, or give a default as ${HOLDFAST_INPUT_API_KEY:-VALUE}`,
		},
		".codex/config.toml": {
			`notes notes env[KEY=${not expanded} LANG=C SECRET=hush] in ROOT only[read write] not[write] start=1.5s call=20m0s`,
			`old one old ["--stdio"] env[LANG=C] in ROOT disabled=true not[*]`,
			`tracker https://tracker.example/mcp map[Authorization:[Bearer hush] X-Team:[core]]`,
		},
		".gemini/settings.json": {
			`feed https://feed.example/sse not[* notes__purge]`,
			`notes notes env[KEY=hush-hush LANG=C] in ROOT/sub only[read write] not[write purge] call=30s`,
			`tracker https://tracker.example/mcp over http disabled=true not[notes__purge]`,
		},
		"windsurf/mcp_config.json": {
			`notes notes env[LANG=C] not[write]`,
			`tracker https://tracker.example/mcp`,
		},
		"cline_mcp_settings.json": {
			`notes notes env[LANG=C] disabled=true call=1m0s`,
			`tracker https://tracker.example/mcp over http`,
		},
		"zed/settings.json": {
			`notes notes ["${literal}"] env[LANG=C] disabled=true call=2m0s`,
			`older older ["-v"] env[KEY=value LANG=C]`,
			`packaged broken: an extension of its client starts it`,
		},
		"opencode.json": {
			`notes notes ["-v"] env[KEY=hush LANG=C] not[write*] call=5s`,
			`tracker https://tracker.example/mcp map[X-Key:[hush]] disabled=true not[*]`,
		},
		"opencode.jsonc": {
			`notes notes env[LANG=C] disabled=true not[*_purge purge] start=2s call=3s`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(root, name)
			plain, err := os.ReadFile(path)
			must(t, err)
			fromWindows := append([]byte("\ufeff"), bytes.ReplaceAll(plain, []byte("\n"), []byte("\r\n"))...)
			for _, data := range [][]byte{plain, fromWindows} {
				c, err := load(path, data)
				must(t, err)
				var got []string
				for _, s := range c.Served(testCaller) {
					got = append(got, strings.ReplaceAll(describe(s), root, "ROOT"))
				}
				wantEqual(t, strings.Join(got, "\n"), strings.Join(want, "\n"))
				wantEqual(t, c.Warnings, []string(nil))
			}
		})
	}
}

func TestClientsOAuthSettings(t *testing.T) {
	for name, want := range map[string]OAuth{
		".cursor/mcp.json":         {ClientID: "editor", ClientSecret: "hush", Scopes: []string{"read"}},
		"opencode.json":            {ClientID: "editor", Scopes: []string{"read", "write"}},
		"windsurf/mcp_config.json": {},
	} {
		c, err := Load(filepath.Join("testdata/clients", name))
		must(t, err)
		wantEqual(t, OAuthOf(c.Servers["tracker"].AsClient("tracker", testCaller)), want)
	}
}

func TestAnEditorsOtherSettingsAreNoSlips(t *testing.T) {
	c := loadText(t, `{"audio": {"experimental.rodio_audio": true}, "tabs": {}, "hooks": {}, "context_servers": {"f": {"command": "f"}}}`)
	wantEqual(t, c.Servers["f"].Command, "f")
}
