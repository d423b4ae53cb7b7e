package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func loadText(t *testing.T, text string) *Config {
	t.Helper()
	c, err := load("config.json", []byte(text))
	must(t, err)
	return c
}

func wantEqual(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

func TestOwnSettings(t *testing.T) {
	t.Setenv("CI_TOKEN", "from-the-environment")
	c := loadText(t, `{
		"$schema": "config.schema.json", "//": "a note", "//": "another",
		"principals": {"ci": {"token": "${CI_TOKEN}", "allow": ["files__*"], "approves": true}, "group:eng": {"deny": ["*"]}},
		"oidc": {"issuer": "https://login.example", "audience": "tools"},
		"taskAfter": "20s", "hosts": ["tools.example"], "toolSearch": true, "audit": {"results": true},
		"limits": {"sessions": 2e4, "sessionIdle": 0, "storeBytes": 10000000000, "processes": null},
		"mcpServers": {},
	}`)
	wantEqual(t, c, &Config{
		Path: "config.json", Servers: map[string]Entry{}, projects: map[string]project{},
		Principals: map[string]Principal{
			"ci":        {Token: "from-the-environment", Allow: []string{"files__*"}, Approves: true},
			"group:eng": {Deny: []string{"*"}},
		},
		OIDC:      &OIDC{Issuer: "https://login.example", Audience: "tools"},
		TaskAfter: 20 * time.Second, Hosts: []string{"tools.example"}, ToolSearch: true, Audit: Audit{Results: true},
		Limits: Limits{Sessions: 20000, SessionIdle: -1, StoreBytes: 10000000000},
	})
}

func TestMistakesNameTheirPlaceAndNoSecret(t *testing.T) {
	server := func(members string) string { return "{\"mcpServers\": {\"f\": {\n" + members + "}}}" }
	for text, want := range map[string]string{
		server(`"command": "f", "aprove": ["*"]`):                 `2:17: unknown key "aprove"; did you mean "approve"?`,
		server(`"command": "f", "excludetools": []`):              `2:17: unknown key "excludetools"; did you mean "excludeTools"?`,
		server(`"command": "f", "call_timeout": "1s"`):            `did you mean "callTimeout"?`,
		server(`"command": "f", "evn": {}`):                       `did you mean "env"?`,
		server(`"command": "f", "command": "g"`):                  `2:17: "command" appears twice`,
		server(`"command": "f", "env": {"K": "a", "K": "hush"}`):  `2:35: "K" appears twice`,
		server(`"command": "f", "env": {"K": hush}`):              `2:30: invalid character 'h'`,
		server(`"command": "f", "env": {"K": "hush\q"}`):          `2:35: invalid escape sequence`,
		server(`"command": "f", "env": {"K": ["hush"]}`):          `2:25: "K" must be a string, not a list`,
		server(`"command": "f", "args": "hush"`):                  `2:17: "args" must be a list, not a string`,
		server(`"command": "f", "approve": [true]`):               `2:29: each item of "approve" must be a string`,
		server(`"command": "f", "disabled": "true"`):              `"disabled" must be true or false`,
		server(`"command": "f", "share": "hush"`):                 `must be one of workspace, session, all`,
		server(`"command": "f", "idempotent": true`):              `or "hinted"`,
		server(`"command": "f", "callTimeout": 30`):               `must be a duration with its unit`,
		server(`"command": "f" "args": []`):                       `2:16: invalid character '"'`,
		server(`"command": "f", "url": "https://hush.example"`):   `1:17: "f" has both a command and a URL`,
		server(`"command": " "`):                                  `2:1: "command" is empty`,
		server(`"args": ["hush"]`):                                `has "args" but no "command"`,
		server(`"type": "http"`):                                  `2:1: a server of this type needs a "url"`,
		`{"mcpServers": {"f": "hush"}}`:                           `1:17: "f" must be an object`,
		`{"mcpServers": []}`:                                      `1:2: "mcpServers" must be an object`,
		"\ufeff{\"mcpservers\": {}}":                              `1:2: unknown key "mcpservers"; did you mean "mcpServers"?`,
		"{\r\n\"mcpServers\": {\r\n":                              `2:16: the file ends too soon`,
		`{} {}`:                                                   `1:4: there is more text`,
		`[]`:                                                      `1:1: the file must be an object`,
		"\xff\xfe{\x00}\x00":                                      `save the file as UTF-8`,
		strings.Repeat("[", 1<<20):                                `exceeded max depth`,
		`{"limits": {"sessions": -1}}`:                            `1:13: "sessions" must be a whole number`,
		`{"retention": 0}`:                                        `1:2: "retention" must be a second or more`,
		`{"limits": {"memory": 1}}`:                               `unknown key "memory" in "limits"`,
		`{"oidc": {"issuer": "https://login.example"}}`:           `needs both`,
		`{"principals": {"ci": {"denied": ["*"]}}}`:               `unknown key "denied"`,
		`{"principals": {"ci": {"token": "${UNSET_FOR_TESTS}"}}}`: `1:24: the token of "ci": the variable UNSET_FOR_TESTS is not set`,
		`{"principals": {"ci": {"token": null}}}`:                 `the token of "ci" is empty`,
	} {
		c, err := load("config.json", []byte(text))
		if err == nil {
			err = c.TokenError
		}
		wantError(t, err, want)
		if err != nil && (strings.Contains(err.Error(), "hush") || !strings.HasPrefix(err.Error(), "config.json:")) {
			t.Errorf("the error quotes a value, or names no file: %v", err)
		}
	}
}

func TestMistakesInTOML(t *testing.T) {
	for text, want := range map[string]string{
		"[mcp_servers.f]\ncommand = \"f\"\ncommand = \"hush\"\n": "config.toml:3:1: ",
		"model =\u00a0\"any\"":                                        `config.toml:1:8: invalid character '\u00a0'`,
		"[mcp_servers.f]\r\ncommand = hush\r\n":                       "config.toml:2:11: ",
		"[mcp_servers.f]\nenv.K = 12345678901234567890123\n":          "config.toml:2:9: ",
		"[mcp_servers.f]\ncommand = \"f\"\n  disabled_tool = [\"x\"]": `config.toml:3:3: unknown key "disabled_tool"`,
		"[mcp_servers.f]\ncommand = \"f\"\ntool_timeout_sec = \"1m\"": `config.toml:3:1: "tool_timeout_sec" must be a number`,
	} {
		_, err := load("config.toml", []byte(text))
		wantError(t, err, want)
		if err != nil && (strings.Contains(err.Error(), "hush") || strings.Contains(err.Error(), "12345")) {
			t.Errorf("the error quotes a value: %v", err)
		}
	}
}

func TestOnlyTheDefaultFileMayBeMissing(t *testing.T) {
	base := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", base)
	c, err := Load("")
	must(t, err)
	wantEqual(t, c.Path, filepath.Join(base, "holdfast", "config.json"))
	if _, err := Load(filepath.Join(base, "other.json")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a named file that is missing gave %v", err)
	}
}

func TestATimeoutOfUnknownUnitIsNotGuessed(t *testing.T) {
	c := loadText(t, `{"mcpServers": {"f": {"command": "f", "timeout": 60, "description": "another client's key"}}}`)
	if c.Servers["f"].CallTimeout != 0 || len(c.Warnings) != 1 || !strings.Contains(c.Warnings[0], `1:39: "timeout" is ignored`) {
		t.Errorf("got %v, with the warnings %q", c.Servers["f"].CallTimeout, c.Warnings)
	}
}
